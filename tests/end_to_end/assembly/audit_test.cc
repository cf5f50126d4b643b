#include "contextd/v1/audit.pb.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

std::vector<v1::WarningCode> Codes(const v1::AuditAgentResponse& audit) {
  std::vector<v1::WarningCode> codes;
  for (const v1::Finding& finding : audit.findings()) {
    EXPECT_GT(finding.tokens(), 0) << finding.DebugString();
    EXPECT_THAT(finding.fix(), Not(IsEmpty()));
    codes.push_back(finding.code());
  }
  return codes;
}

std::string Tools(int count) {
  std::vector<std::string> tools;
  tools.reserve(count);
  for (int i = 0; i < count; ++i) tools.push_back(Tool(absl::StrCat("tool_", i), Prose(20, i)));
  return " tools_json:" + Literal(Array(tools));
}

std::string Recorded(const Messages& messages) {
  return " transcripts{messages_json:" + Literal(Array(messages)) + "}";
}

TEST(Audit, FindsEachFaultAloneAndWarnsOfItOnEveryCall) {
  const Service service;
  const auto prompt = [](const std::string& text) { return "system:" + Literal(text); };
  std::string long_prompt;
  for (int i = 0; i < 200; ++i) absl::StrAppend(&long_prompt, "Shelf ", i, " holds tents. ");
  const std::vector<std::pair<std::string, v1::WarningCode>> faults = {
      {prompt(long_prompt), v1::WARNING_CODE_LONG_SYSTEM_PROMPT},
      {Tools(9), v1::WARNING_CODE_UNROUTED_TOOLS},
      {"budget{history:100000}", v1::WARNING_CODE_NO_FOLDING},
      {"history{summaries_tokens:0}", v1::WARNING_CODE_NO_FOLDING},
      {"retrieval{collections:'help'}", v1::WARNING_CODE_NO_RERANKING},
      {prompt("Help.\nCurrent task: refund order 7.\nBe kind."), v1::WARNING_CODE_TASK_NOT_LAST},
      {prompt("你是客服。\n用户问题：怎么退货"), v1::WARNING_CODE_TASK_NOT_LAST},
      {"budget{output:0}", v1::WARNING_CODE_NO_OUTPUT_RESERVE},
      {prompt("It is 2026-03-01T09:30:00Z. Help."), v1::WARNING_CODE_VOLATILE_PREFIX},
      {prompt("今天是2026年3月1日。"), v1::WARNING_CODE_VOLATILE_PREFIX},
      {prompt("Session 123e4567-e89b-12d3-a456-426614174000"), v1::WARNING_CODE_VOLATILE_PREFIX},
      {prompt("Help.\r\n\r\n## Examples\r\n\r\nLate? Say sorry."), v1::WARNING_CODE_EXAMPLES_IN_PROMPT},
      {prompt("你是客服。\n用户：在吗\n客服：在的"), v1::WARNING_CODE_EXAMPLES_IN_PROMPT},
      {prompt("- `tool_0`: finds\n- `tool_1`: books") + Tools(2), v1::WARNING_CODE_TOOL_LIST_IN_PROMPT},
      {prompt("可用工具：\n1. search：搜索\n2. book：预订"), v1::WARNING_CODE_TOOL_LIST_IN_PROMPT},
      {prompt("Quote all amounts exactly. Help. Quote all amounts exactly."), v1::WARNING_CODE_REPEATED_TOKENS}};
  for (const auto& [agent, code] : faults) {
    EXPECT_THAT(Codes(service.Call<v1::AuditAgentResponse>("agent{profile:'default' " + agent + "}")),
                ElementsAre(code))
        << agent;
    EXPECT_TRUE(Chat(service, agent).Assemble({User("Hi")}).Warns(code)) << agent;
    EXPECT_FALSE(Chat(service, absl::StrCat(agent, " accepted_findings:", code)).Assemble({User("Hi")}).Warns(code));
  }
  EXPECT_EQ(service.Metric(R"(contextd_warnings_total{agent="inline",code="volatile_prefix")"), 3);
}

TEST(Audit, FindsNothingInASoundAgent) {
  const Service service;
  const std::string agent =
      "agent{profile:'support' system:'Founded on 2001-05-04. For example, be kind. Call tool_1 first.'" + Tools(20) +
      "}";
  EXPECT_THAT(service.Call<v1::AuditAgentResponse>(agent).findings(), IsEmpty());
}

TEST(Audit, FindsRepeatedStaleAndIrrelevantTokensAndStoresNothing) {
  const Service service;
  Messages chat = {User("Prices?"), Calls({{"a", "tool_0"}}), Result("a", Rows(40)), Assistant("R0001 is cheapest.")};
  for (int turn = 0; turn < 6; ++turn) chat.insert(chat.end(), {User(Prose(80)), Assistant("Yes.")});
  const auto audit = service.Call<v1::AuditAgentResponse>("agent{" + Tools(4) + "}" + Recorded(chat));
  EXPECT_THAT(Codes(audit),
              testing::UnorderedElementsAre(v1::WARNING_CODE_REPEATED_TOKENS, v1::WARNING_CODE_STALE_TOKENS,
                                            v1::WARNING_CODE_IRRELEVANT_TOKENS, v1::WARNING_CODE_IRRELEVANT_TOKENS));
  EXPECT_THAT(audit.DebugString(),
              AllOf(HasSubstr("never called: tool_1, tool_2, tool_3"), HasSubstr("of tool_0: city, price")));
  EXPECT_THAT(service.Call<v1::ListSessionsResponse>("").sessions(), IsEmpty());
  EXPECT_THAT(service.Metrics(), Not(HasSubstr("contextd_input_tokens_count")));
  EXPECT_THAT(Codes(service.Call<v1::AuditAgentResponse>(Recorded({User("What is this about?\n" + Prose(1500))}))),
              ElementsAre(v1::WARNING_CODE_TASK_NOT_LAST));
  EXPECT_THAT(service.Try<v1::AuditAgentResponse>(Recorded({Result("x", "y")})), IsInvalid("transcripts[0]"));
}

TEST(Audit, SuggestsAHistoryThatHoldsFourInFiveAndStaysUnderHalfTheWindow) {
  const Service service;
  std::string transcripts;
  for (int size = 1; size <= 10; ++size) transcripts += Recorded({User("Go"), Assistant(Prose(size * 1000, size))});
  const v1::HistoryAdvice roomy = service.Call<v1::AuditAgentResponse>(transcripts).history();
  EXPECT_EQ(roomy.covered(), 8);
  EXPECT_NEAR(roomy.budget(), Counter().Count(Prose(8000, 8)) + 60, 60);
  const v1::HistoryAdvice tight = service.Call<v1::AuditAgentResponse>("model:'gpt-4'" + transcripts).history();
  EXPECT_EQ(tight.budget(), 4000);
  EXPECT_LT(tight.covered(), 5);
}

TEST(Doctor, AuditsAFileOrAStoredAgentAndFailsWhenStrict) {
  const Service service;
  const TempFolder folder;
  const std::string file = folder.Write(
      "客服.yaml",
      "\xEF\xBB\xBFsystem: 现在是 2026-03-01 09:30\r\nprofile: default\r\noutput:\r\n  schema: {type: object}\r\n");
  const Outcome outcome = RunContextd({"doctor", file, InSource("examples/support.json")});
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("volatile_prefix"), HasSubstr("fix: move it"), HasSubstr("Suggested budget.history")));
  EXPECT_EQ(RunContextd({"doctor", file, "--strict"}).code, 1);
  service.Call<v1::PutAgentResponse>("agent_id:'a' agent{budget{output:0}}");
  EXPECT_THAT(RunContextd({"doctor", "a", "--json", "--server=" + service.address()}).out,
              HasSubstr("WARNING_CODE_NO_OUTPUT_RESERVE"));
}

TEST(Outcome, IsCountedOnceForItsSessionsAgent) {
  const Service service;
  service.Call<v1::PutAgentResponse>("agent_id:'shop'");
  const Chat chat(service);
  EXPECT_THAT(chat.TryAppend({}, "outcome{}"), FailsWith(absl::StatusCode::kNotFound, "has no session"));
  chat.Assemble({User("Hi")}, "agent_id:'shop'");
  chat.Append({Assistant("Done")}, "outcome{result:TASK_RESULT_COMPLETED right_tools:true}");
  for (int retry = 0; retry < 2; ++retry)
    chat.Append({}, "turn{request_id:'r'} outcome{result:TASK_RESULT_FAILED right_tools:false}");
  EXPECT_EQ(service.Metric(R"(contextd_task_outcomes_total{agent="shop",result="completed")"), 1);
  EXPECT_EQ(service.Metric(R"(contextd_task_outcomes_total{agent="shop",result="failed")"), 1);
  EXPECT_EQ(service.Metric(R"(contextd_tool_selections_total{agent="shop",result="wrong")"), 1);
}

}  // namespace
}  // namespace contextd::test
