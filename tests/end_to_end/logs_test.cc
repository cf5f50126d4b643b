#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

// Replays a file, and checks that its last request holds each of `kept` and none of `dropped`.
Json Replayed(const std::string& bytes, const Words& kept = {}, const Words& dropped = {}) {
  const TempFolder folder;
  Words command = {"replay", folder.Write("log.jsonl", bytes), "--json"};
  for (const Words* strings : {&kept, &dropped}) {
    for (const std::string& text : *strings) command.push_back("--must_survive=" + text);
  }
  const Outcome outcome = RunContextd(command);
  const Json ledger = Json::Parse(outcome.out).value_or(Json{});
  Words lost;
  for (const Json& conversation : ledger["conversations"].items) {
    for (const Json& text : conversation["lost"].items) lost.push_back(text.text);
  }
  EXPECT_EQ(lost, dropped);
  EXPECT_EQ(outcome.code, dropped.empty() ? 0 : 1) << outcome.err;
  return ledger["totals"];
}

// `minute` is also the line's id.
std::string ClaudeLine(int minute, int parent, const std::string& message, const std::string& more = "") {
  return absl::StrFormat(
      R"({"type":"%s","uuid":"u%d","parentUuid":%s,"timestamp":"2026-03-02T10:%02d:00.5Z","message":%s%s})",
      Json::Parse(message).value()["role"].text, minute, parent == 0 ? "null" : absl::StrCat("\"u", parent, "\""),
      minute, message, more);
}

std::string ClaudeCall(const std::string& id) {
  return absl::StrCat(
      R"({"role":"assistant","id":"m1","model":"claude-opus-4-5-20251101","content":[{"type":"tool_use","id":")", id,
      R"(","name":"Read","input":{}}],"usage":{"input_tokens":10,"cache_creation_input_tokens":9990}})");
}

std::string ClaudeResult(const std::string& id, const std::string& text) {
  return absl::StrCat(R"({"role":"user","content":[{"type":"tool_result","tool_use_id":")", id, R"(","content":")",
                      text, "\"}]}");
}

Words ClaudeCodeLog() {
  return {R"({"type":"file-history-snapshot","snapshot":{}})",
          ClaudeLine(1, 0, User("修一下 exporter")),
          ClaudeLine(2, 1, ClaudeCall("a")),
          ClaudeLine(3, 2, ClaudeResult("a", "first file")),
          ClaudeLine(4, 2, ClaudeCall("b")),
          ClaudeLine(5, 4, ClaudeResult("b", "second file")),
          ClaudeLine(6, 5, Assistant("Read both.")),
          ClaudeLine(7, 6, User("abandoned idea")),
          ClaudeLine(8, 0, User("sub-agent's task"), R"(,"isSidechain":true)"),
          R"({"type":"system","subtype":"compact_boundary","uuid":"u9","parentUuid":null,"logicalParentUuid":"u6"})",
          ClaudeLine(10, 9, User("its own summary"), R"(,"isCompactSummary":true)"),
          ClaudeLine(30, 10, User("better idea"))};
}

TEST(Logs, ClaudeCodeFollowsTheKeptBranchAndIsPricedWithItsPauses) {
  const Json totals = Replayed(absl::StrJoin(ClaudeCodeLog(), "\r\n") + "\r\n{\"type\":\"assis",
                               {"修一下", "first file", "second file", "better idea"},
                               {"abandoned idea", "sub-agent", "its own summary"});
  EXPECT_EQ(totals["calls"].AsInteger(), 3);
  EXPECT_EQ(totals["cache_expiries"].AsInteger(), 1);
  // The first bill shows 10,000 tokens. They are written, read and written again, at $5 a million.
  EXPECT_NEAR(totals["dollars"].AsDouble().value_or(0), 10'000 * (1.25 + 0.1 + 1.25) * 5e-6, 0.015);
}

std::string CodexLine(const std::string& type, const std::string& payload) {
  return absl::StrCat(R"({"timestamp":"2026-03-02T10:00:00Z","type":")", type, R"(","payload":)", payload, "}\n");
}

std::string CodexTurn(const std::string& text) {
  return CodexLine("response_item",
                   R"({"type":"message","role":"user","content":[{"type":"input_text","text":")" + text + "\"}]}") +
         CodexLine("event_msg", R"({"type":"user_message"})");
}

TEST(Logs, CodexKeepsCustomCallsAndDropsTurnsThatWereRolledBack) {
  const Json totals = Replayed(
      absl::StrCat(CodexLine("session_meta", R"({"base_instructions":{"text":"Be terse."}})"),
                   CodexLine("turn_context", R"({"model":"gpt-5.4"})"), CodexTurn("Bump it."),
                   CodexLine("response_item", R"({"type":"reasoning","summary":[]})"),
                   CodexLine("response_item",
                             R"({"type":"custom_tool_call","call_id":"c","name":"apply_patch","input":"a patch"})"),
                   CodexLine("response_item", R"({"type":"custom_tool_call_output","call_id":"c","output":"applied"})"),
                   CodexTurn("Undo it."), CodexLine("event_msg", R"({"type":"thread_rolled_back","num_turns":1})")),
      {"Be terse.", "Bump it.", "a patch", "applied"}, {"Undo it."});
  EXPECT_EQ(totals["calls"].AsInteger(), 2);
  EXPECT_TRUE(totals["dollars"].AsDouble().has_value());
}

TEST(Logs, EveryOtherSpellingOfOneToolLoopIsTwoCalls) {
  for (
      const char* bytes : {
          R"({"trajectory_format":"mini-swe-agent-1.1","info":{},"messages":[{"role":"system","content":"Be terse."},
               {"role":"user","content":"Weather?"},{"role":"assistant","content":"```bash\nsky\n```","extra":{"timestamp":1.7e9}},
               {"role":"user","content":"<returncode>0</returncode>\n<output>rain</output>"},{"role":"exit","content":""}]})",
          R"([{"system":"Be terse.","conversations":[{"from":"human","value":"Weather?"},
               {"from":"function_call","value":"{\"name\":\"sky\",\"arguments\":{}}"},{"from":"observation","value":"rain"},
               {"from":"gpt","value":"Wet."}]},{"conversations":[]}])",
          R"({"model":"claude-haiku-4-5","system":"Be terse.","tools":[{"name":"sky","input_schema":{"type":"object"}}],
               "messages":[{"role":"user","content":"Weather?"},
               {"role":"assistant","content":[{"type":"tool_use","id":"c","name":"sky","input":{}}]},
               {"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"rain"}]}]})",
          R"({"model":"gpt-5","instructions":"Be terse.","tools":[{"type":"web_search"}],"input":[{"role":"user","content":"Weather?"},
               {"type":"function_call","call_id":"c","name":"sky","arguments":"{}"},
               {"type":"function_call_output","call_id":"c","output":"rain"}]})",
          R"({"systemInstruction":{"parts":[{"text":"Be terse."}]},"contents":[{"role":"user","parts":[{"text":"Weather?"}]},
               {"role":"model","parts":[{"functionCall":{"name":"sky","args":{}}}]},
               {"role":"user","parts":[{"functionResponse":{"name":"sky","response":{"now":"rain"}}}]}]})"}) {
    SCOPED_TRACE(bytes);
    EXPECT_EQ(Replayed(bytes, {"Be terse.", "Weather?", "sky", "rain"})["calls"].AsInteger(), 2);
  }
}

TEST(Logs, AFolderIsReadToItsDepthAndWhatIsNoConversationIsNamed) {
  const TempFolder folder;
  std::filesystem::create_directories(folder.path() + "/2026/03");
  folder.Write("2026/03/session.jsonl", absl::StrJoin(ClaudeCodeLog(), "\n"));
  const std::string settings = folder.Write("settings.json", R"({"theme":"dark"})");
  for (const char* command : {"replay", "doctor"}) {
    const Outcome outcome = RunContextd({command, folder.path()});
    EXPECT_EQ(outcome.code, 0) << outcome.err;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("skipped"), HasSubstr("settings.json")));
  }
  const Outcome alone = RunContextd({"replay", settings});
  EXPECT_EQ(alone.code, 1);
  EXPECT_THAT(alone.err, HasSubstr("not a Claude Code or Codex session"));
}

TEST(Logs, WhatIsDamagedOrLeftOutIsNamedAndTheRestIsReplayed) {
  const TempFolder folder;
  const std::string reply = R"({"id":"m$0","role":"assistant","content":"Done."})";
  folder.Write("a.jsonl", absl::StrCat(absl::StrReplaceAll(ClaudeLine(1, 0, User("TEXT")),
                                                           {{"TEXT", R"(Cut \ud83d, whole \ud83d\ude00.)"}}),
                                       ClaudeLine(2, 1, absl::Substitute(reply, 1)), "\n{\"type\":\"assis\n",
                                       ClaudeLine(3, 1, absl::Substitute(reply, 2)), "\n",
                                       ClaudeLine(4, 0, User("After a clear.")), "\n"));
  folder.Write("b.json", "{\"messages\": [");
  const Outcome outcome =
      RunContextd({"replay", folder.path(), "--must_survive=Cut \uFFFD, whole 😀.", "--must_survive=After a clear."});
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("a.jsonl: line 2: not valid JSON"), HasSubstr("b.json: not valid JSON")));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("calls 2,"), HasSubstr("conversation 1: 1 of its 2 calls")));
}

TEST(Logs, ALongRunEndsInASummaryAndAnUnknownModelTakesAPrice) {
  Messages talk;
  for (int turn = 0; turn < 45; ++turn) talk.insert(talk.end(), {User("And then?"), Assistant("More.")});
  const TempFolder folder;
  const std::string file = folder.Write("long.json", Array(talk));
  const std::string summary = RunContextd({"replay", file, "--model=gpt-5.99"}).out;
  EXPECT_LT(std::ranges::count(summary, '\n'), 15);
  EXPECT_THAT(summary, AllOf(HasSubstr("calls 45"), HasSubstr("give --price"), Not(HasSubstr("$"))));
  const std::string rows = RunContextd({"replay", file, "--model=gpt-5.99", "--price=3", "--calls"}).out;
  EXPECT_THAT(rows, AllOf(HasSubstr("\n  45 "), HasSubstr("$3 a million")));
}

}  // namespace
}  // namespace contextd::test
