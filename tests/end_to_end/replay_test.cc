#include "absl/strings/str_join.h"
#include "retrieval/base/files.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

Messages Transcript() {
  return {System("Soyez brève."), User("你好"),       Calls({{"c"}}),
          Result("c", Rows(5)),   Assistant("Five."), User("Thanks")};
}

TEST(Replay, PrintsWhatTheReadmeShows) {
  const Outcome outcome = RunContextd(
      {"replay", InSource("examples/support.json"), "--agent=" + InSource("examples/agents/support.yaml").string()});
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(ReadFile(InSource("README.md")).value(), HasSubstr(outcome.out));
}

TEST(Replay, FoldsTheChineseExampleAndAddsUpItsLedger) {
  const Json ledger =
      Json::Parse(RunContextd({"replay", InSource("examples/travel.zh.json"), "--history=1500", "--json"}).out).value();
  int64_t tokens = 0;
  for (const Json& call : ledger["calls"].items) {
    for (const Json& slot : call["slots"].items) tokens += std::stoi(slot.text);
  }
  EXPECT_EQ(ledger["totals"]["input_tokens"].AsInteger(), tokens);
  EXPECT_GT(ledger["totals"]["whole_history_tokens"].AsInteger(), tokens);
  EXPECT_GT(ledger["totals"]["folds"].AsInteger(), 0);
}

TEST(Replay, ReadsAnArrayABodyAndLinesAlikeAndLeavesNothingBehind) {
  const Service service;
  const TempFolder folder;
  const auto replay = [&](const std::string& bytes) {
    return RunContextd({"replay", folder.Write("对话.json", bytes), "--server=" + service.address()}).out;
  };
  const std::string ledger = replay(Array(Transcript()));
  EXPECT_THAT(ledger, HasSubstr("calls 3, folds 0"));
  EXPECT_EQ(replay(R"({"model":"gpt-4o","messages":)" + Array(Transcript()) + "}"), ledger);
  EXPECT_EQ(replay("\xEF\xBB\xBF" + absl::StrJoin(Transcript(), "\r\n\r\n") + "\r\n"), ledger);
  EXPECT_THAT(service.Call<v1::ListSessionsResponse>("").sessions(), IsEmpty());
}

TEST(Replay, SaysWhatIsWrongWithAFile) {
  const TempFolder folder;
  for (const auto& [bytes, error] : std::map<std::string, std::string>{{"", "is empty"},
                                                                       {User("a") + "\n{oops", "line 2"},
                                                                       {R"([{"role":"robot"}])", "messages[0].role"},
                                                                       {"[\"caf\xE9\"]", "UTF-8"}}) {
    const Outcome outcome = RunContextd({"replay", folder.Write("bad.json", bytes)});
    EXPECT_EQ(outcome.code, 1);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("bad.json"), HasSubstr(error)));
  }
}

}  // namespace
}  // namespace contextd::test
