#include <gmock/gmock.h>

#include "absl/strings/str_split.h"
#include "base/files.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/meaning/tools.h"
#include "retrieval/text/sentences.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace contextd::test {
namespace {

struct Tally {
  int rows = 0;
  std::vector<std::string> misread;
};

Tally ReadTable(const std::filesystem::path& table) {
  Tally tally;
  const bool narrow = table.stem().string().ends_with("_forgetting");
  const std::string text = ReadTextFile(table).value();
  for (const absl::string_view row : absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
    const std::pair<absl::string_view, absl::string_view> cells = absl::StrSplit(row, '\t');
    const std::set<absl::string_view> labels = absl::StrSplit(cells.first, ' ');
    const Reading reading(cells.second);
    bool right = true;
    for (size_t at = 0; at < kSenseNames.size(); ++at) {
      const auto sense = static_cast<Sense>(at);
      if (!narrow || sense == Sense::kForget || sense == Sense::kAgrees)
        right &= reading.Is(sense) == labels.contains(kSenseNames[at]);
    }
    ++tally.rows;
    if (!right) tally.misread.emplace_back(row);
  }
  return tally;
}

TEST(Meaning, ReadsEverySentenceThatWasOnceMisread) {
  const Tally tally = ReadTable(InSource("retrieval/meaning/examples/misread.tsv"));
  EXPECT_GT(tally.rows, 0);
  EXPECT_THAT(tally.misread, ::testing::IsEmpty()) << "run `make meanings`";
}

TEST(Meaning, TheWeightsFitEveryTable) {
  int rows = 0;
  for (const auto& file : std::filesystem::directory_iterator(InSource("retrieval/meaning/examples"))) {
    if (file.path().extension() != ".tsv") continue;
    const Tally tally = ReadTable(file.path());
    EXPECT_LE(tally.misread.size(), tally.rows / 6) << file.path() << ": run `make meanings`";
    rows += tally.rows;
  }
  EXPECT_GT(rows, 20'000);
}

TEST(Meaning, SpellingMakesNoDifference) {
  const auto chance = [](absl::string_view sentence) { return Reading(sentence).Chance(Sense::kRule); };
  EXPECT_EQ(chance("DON’T spend over ４０ euros."), chance("dont spend over 75 euros."));
  EXPECT_EQ(chance("嚴禁刪除訂單。"), chance("严禁删除订单."));
  EXPECT_EQ(chance("The sign said \"never feed the ducks\"."), chance("The sign said “welcome”."));
}

TEST(Meaning, AMessageIsSmallTalkOnlyIfAllOfItIs) {
  for (const char* message : {"", "Thanks! See you.", "好的，谢谢", "👍"}) EXPECT_TRUE(IsSmallTalk(message)) << message;
  for (const char* message : {"Thanks! Where is my parcel?", "Lisbon", "成都", "4471", "Quelle heure est-il à Lyon ?"})
    EXPECT_FALSE(IsSmallTalk(message)) << message;
}

TEST(Meaning, ALongSentenceIsReadByItsEnds) {
  const auto around = [](int words) { return Reading("Why does " + Repeat("好 it ", words) + "fail?"); };
  EXPECT_TRUE(around(100'000).Is(Sense::kQuestion));
  EXPECT_EQ(around(100'000).Chance(Sense::kQuestion), around(1000).Chance(Sense::kQuestion));
}

TEST(Meaning, AFigureAfterAnAbbreviationStaysInItsSentence) {
  EXPECT_THAT(
      Sentences("Never spend over approx. 300 euros, or max. $5 a head. Pick one. 2. The other."),
      ::testing::ElementsAre("Never spend over approx. 300 euros, or max. $5 a head.", "Pick one.", "2. The other."));
}

TEST(ToolNames, OnlyTheWholeWordsOfItsOwnNameMakeItARead) {
  for (const char* tool : {"get_order", "listIssues", "mcp__shop__search_items", "WebFetch", "Grep", "crm.find-user"})
    EXPECT_EQ(EffectOfName(tool), ToolEffect::kReads) << tool;
  for (const char* tool : {"mcp__tracker__create_issue", "mcp__search__reindex", "checkoutCart", "check_in", "checkOut",
                           "get_or_create_cart", "findAndReplace", "save_search", "search_replace", "list_add",
                           "track_event", "reader", "tracking.ping", "", "web"})
    EXPECT_NE(EffectOfName(tool), ToolEffect::kReads) << tool;
  EXPECT_EQ(EffectOfName("delete_file"), ToolEffect::kChanges);
  EXPECT_EQ(EffectOfName("address_of"), ToolEffect::kUnknown);
}

}  // namespace
}  // namespace contextd::test
