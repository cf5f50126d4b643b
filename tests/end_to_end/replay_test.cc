#include "absl/strings/str_join.h"
#include "base/files.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

Messages Transcript() {
  return {System("Soyez brève."), User("你好"),       Calls({{"c"}}),
          Result("c", Rows(5)),   Assistant("Five."), User("Thanks")};
}

TEST(Replay, PrintsWhatTheManualShows) {
  const Outcome outcome = RunContextd(
      {"replay", InSource("examples/support.json"), "--agent=" + InSource("examples/agents/support.yaml").string()});
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(ReadFile(InSource("docs/audit.md")).value(), HasSubstr(outcome.out));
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

TEST(Replay, ComparesTwoAgentsAndFailsTheOneThatLosesAString) {
  const TempFolder folder;
  const std::string hostile = R"(<script>alert(1)</script>" onload="x)";
  folder.Write("a.json", Array({User(hostile), Calls({{"c"}}), Result("c", R"({"id":7,"note":"易碎"})")}));
  folder.Write("b.jsonl", Array(Transcript()));
  const Words common = {"replay", folder.path(), "--must_survive", "易碎",
                        "--agent=" + folder.Write("all.yaml", "system: A")};
  EXPECT_EQ(RunContextd(common).code, 0);

  Words both = common;
  both.push_back("--agent=" + folder.Write("<few>.yaml", "tool_options: {lookup: {fields: [id]}}"));
  both.push_back("--html=" + folder.path() + "/page.html");
  const Outcome outcome = RunContextd(both);
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("b.jsonl"), testing::ContainsRegex("<few>.yaml\ncalls 5.*\nlost, .*a.json: \"易碎\"")));
  EXPECT_THAT(ReadFile(folder.path() + "/page.html").value(),
              AllOf(HasSubstr("&lt;script&gt;alert(1)"), HasSubstr("Lost: 易碎"), Not(HasSubstr("<script")),
                    Not(HasSubstr("\" onload")), Not(HasSubstr("<few>")), Not(HasSubstr("http:"))));
  EXPECT_THAT(RunContextd({"replay", folder.path(), "--must_survive=typo"}).err,
              HasSubstr("no transcript holds \"typo\""));
}

class Scenarios : public testing::TestWithParam<const char*> {};

TEST_P(Scenarios, TakeAQuarterOfTheTokensAndKeepWhatMustSurvive) {
  const std::string folder = InSource("examples/scenarios") / GetParam();
  const Outcome outcome = RunContextd({"replay", folder + "/transcripts", "--agent", folder + "/agent.yaml",
                                       "--documents", folder + "/documents", "--json"});
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  const Json ledger = Json::Parse(outcome.out).value();
  EXPECT_EQ(ledger["conversations"].items.size(), 10);
  for (const Json& scenario : ledger["conversations"].items) {
    EXPECT_LE(std::stod(scenario["token_ratio"].text), 0.25) << scenario.Dump();
    EXPECT_EQ(scenario["lost"].Dump(), "[]") << scenario["name"].text;
  }
}

INSTANTIATE_TEST_SUITE_P(Examples, Scenarios, testing::Values("shop", "travel"),
                         [](const auto& run) { return run.param; });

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
