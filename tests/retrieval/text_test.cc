#include <gmock/gmock.h>
#include <re2/re2.h>

#include "base/files.h"
#include "base/json.h"
#include "base/yaml.h"
#include "retrieval/text/sentences.h"
#include "retrieval/text/terms.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace contextd::test {
namespace {

using ::testing::ElementsAre;

TEST(Json, KeepsOrderDigitsAndCharacters) {
  const std::string text = R"({"z":7300000000000000123456,"a":[1.10,-0,1e-7,true,null],"城市":"成都\n\u0000"})";
  EXPECT_EQ(Json::Parse(text).value().Dump(), text);
}

TEST(Yaml, TypesOnlyUnquotedScalarsAndRefusesAnAliasBomb) {
  EXPECT_EQ(ParseYaml("a: [1, '1', true, no]").value().Dump(), R"({"a":[1,"1",true,"no"]})");
  std::string bomb = "a: &a [x, x]\n";
  for (char name = 'b'; name <= 'z'; ++name) {
    const std::string before = {'*', static_cast<char>(name - 1)};
    bomb += {name, ':', ' ', '&', name, ' ', '['};
    bomb += Repeat(before + ",", 2) + "]\n";
  }
  EXPECT_FALSE(ParseYaml(bomb).ok());
}

TEST(TextFiles, MayHaveAMarkAndEveryKindOfLineEnding) {
  const TempFolder folder;
  const std::string file = folder.Write("a.yaml", "\xEF\xBB\xBFk: 1\rb: |\r\n  x\r  y\n");
  EXPECT_EQ(ParseYaml(ReadTextFile(file).value()).value().Dump(), R"({"k":1,"b":"x\ny\n"})");
}

TEST(Sentences, EndAtStopsInBothLanguagesButNotInsideNumbersOrTitles) {
  EXPECT_THAT(Sentences("Dr. Wu paid 4.50 at a.example. \"Really?\" Yes!\n他说：“好。”然后走了！"),
              ElementsAre("Dr. Wu paid 4.50 at a.example.", "\"Really?\"", "Yes!", "他说：“好。”", "然后走了！"));
}

TEST(Chunks, CoverTheTextWithinTheirLimit) {
  const std::string text = Repeat("汉字没有句号", 300) + "。" + Repeat("短句。", 100);
  std::string joined;
  for (const absl::string_view chunk : Chunks(text, 50, Counter())) {
    EXPECT_LE(Counter().Count(chunk), 50);
    joined += std::string(chunk);
  }
  EXPECT_EQ(joined, text);
}

// A pattern with ": " in it is a mapping to YAML, and would match everything.
TEST(Cues, EveryPatternIsAValidExpressionThatSomeTextFails) {
  const Json file = ParseYaml(ReadFile(InSource("retrieval/text/cues.yaml")).value()).value();
  ASSERT_FALSE(file["patterns"].items.empty());
  for (const Json& cue : file["patterns"].items) {
    for (const Json& pattern : cue.items) {
      EXPECT_TRUE(RE2(pattern.text).ok()) << cue.key;
      EXPECT_FALSE(RE2::PartialMatch("zzz", pattern.text)) << cue.key;
    }
  }
}

TEST(Terms, AreStemmedFoldedAndFreeOfStopWords) {
  EXPECT_EQ(Terms("The RUNNING of ＤＯＧＳ"), Terms("run dog"));
  EXPECT_GT(Shared(Distinct(Terms("我们的订单库部署在杭州机房")), Distinct(Terms("订单库在哪"))), 1);
  EXPECT_EQ(Shared(Distinct(Terms("我们的订单库部署在杭州机房")), Distinct(Terms("我们的猫在哪"))), 0);
}

}  // namespace
}  // namespace contextd::test
