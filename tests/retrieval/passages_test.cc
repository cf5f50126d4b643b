#include "retrieval/passages.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "retrieval/text/outline.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace contextd::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

std::string Selected(const std::string& question, const std::vector<std::string>& texts, int tokens = 300) {
  std::vector<v1::Document> documents(texts.size());
  std::vector<Source> sources(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    documents[i].set_text(texts[i]);
    sources[i].document = &documents[i];
  }
  const Passages passages = SelectPassages(
      {question}, sources, {.passage_tokens = tokens, .budget = 900}, Counter(), [](const v1::Document&) { return 0; },
      [](const std::vector<Passage>&) { return true; });
  std::string text;
  for (const Passage& passage : passages.chosen) absl::StrAppend(&text, passage.text, "\n");
  return text;
}

std::string Table(int rows) {
  std::string table = "| 城市 | 运费 |\n|---|---|\n";
  for (int i = 0; i < rows; ++i) absl::StrAppend(&table, "| town", i, " | ", i + 100, " |\n");
  return table;
}

TEST(Passages, ASentenceComesWithItsHeadingsAndARowWithItsHeader) {
  const std::string text =
      absl::StrCat("# Shop\n## Retail\n", Prose(80), "\n## Trade\n", Prose(80, 1), "\n", Table(30));
  EXPECT_THAT(Selected("town17", {text}), AllOf(HasSubstr("# Shop\n…\n## Trade\n…\n| 城市 | 运费 |\n|---|---|\n…\n"),
                                                HasSubstr("| town17 | 117 |"), Not(HasSubstr("Retail"))));
}

TEST(Passages, AProcedureComesWholeIfItFits) {
  const std::string steps =
      "To reset it:\n1. Unplug it.\n2. Wait. Do not hurry.\n3. Hold the button.\n4. Let go.\n5. Plug it in.";
  const std::string text = absl::StrCat(Prose(80), "\n", steps, "\n", Prose(80, 1));
  EXPECT_THAT(Selected("Which button?", {text}), HasSubstr(steps));
  EXPECT_THAT(Selected("Which button?", {text}, 20), HasSubstr("3. Hold the button."));
}

TEST(Passages, AnAbbreviationEndsNoSentence) {
  for (const std::string sentence : {"It weighs approx. 30 kg, incl. the stand.", "Es gilt gem. Art. 4 ab dem 1. Mai."})
    EXPECT_EQ(Outline(sentence + " That is all of it.", 100, Counter()).front().text, sentence);
}

TEST(Passages, DocumentsThatDifferInAFigureOrANegationAreBothSent) {
  const std::string common = Prose(150) + " The deposit ";
  EXPECT_THAT(Selected("deposit", {common + "is 5.", common + "is 6.", common + "is not 5."}),
              AllOf(HasSubstr("is 5."), HasSubstr("is 6."), HasSubstr("is not 5.")));
  EXPECT_THAT(Selected("deposit", {common + "is 5.", common + "is 5!"}), Not(HasSubstr("is 5!")));
}

TEST(Passages, EveryChunkOfALongTableOpensWithItsHeadingAndHeader) {
  const std::vector<std::string> chunks = ChunksInContext("# Rates\n" + Table(300), 300, 500, Counter());
  EXPECT_GT(chunks.size(), 3);
  EXPECT_THAT(chunks, ::testing::Each(::testing::StartsWith("# Rates\n| 城市 | 运费 |\n|---|---|\n| town")));
}

}  // namespace
}  // namespace contextd::test
