#include "service/engine/proxy/last_check.h"

#include <gmock/gmock.h>

#include "absl/strings/str_replace.h"

namespace contextd::test {
namespace {

using ::testing::HasSubstr;

constexpr absl::string_view kClient = R"({"model":"m","tools":[{"name":"look"}],"input":[
{"type":"additional_tools","tools":[]},
{"role":"user","content":"First question, at some length."},
{"type":"function_call","call_id":"a","arguments":"{}"},
{"type":"function_call_output","call_id":"a","output":"An old result, at some length."},
{"role":"assistant","content":[{"type":"output_text","text":"Answer."},{"type":"hologram"}]},
{"role":"user","content":"Second question."},
{"type":"function_call","call_id":"b","arguments":"{}"},
{"type":"function_call_output","call_id":"b","output":"The newest result."}]})";

std::string FaultOf(absl::string_view was, absl::string_view now, const Licence& licence = {}) {
  EXPECT_THAT(std::string(kClient), HasSubstr(std::string(was)));
  const Json edited = Json::Parse(absl::StrReplaceAll(kClient, {{was, now}})).value();
  return std::string(CheckEdits(Json::Parse(kClient).value(), edited, licence).message());
}

TEST(LastCheck, PassesEditsToOlderConversation) {
  EXPECT_EQ(FaultOf("An old result, at some length.", "[left out]"), "");
  EXPECT_EQ(FaultOf("First question, at some length.", "<summary>"), "");
}

TEST(LastCheck, NamesEachKindOfHarm) {
  EXPECT_THAT(FaultOf(R"("model":"m")", R"("model":"n")"), HasSubstr("a setting"));
  EXPECT_THAT(FaultOf(R"("model":"m")", R"("model":"m","n":1)"), HasSubstr("was added"));
  EXPECT_THAT(FaultOf(R"({"name":"look"})", ""), HasSubstr("the tools changed"));
  EXPECT_THAT(FaultOf(R"({"type":"additional_tools","tools":[]},)", ""), HasSubstr("(item 0 of"));
  EXPECT_THAT(FaultOf(R"(,{"type":"hologram"})", ""), HasSubstr("(item 4 of"));
  EXPECT_THAT(FaultOf(R"("input":[)", R"("input":[{"role":"user","content":""},)"), HasSubstr("must come first"));
  EXPECT_THAT(FaultOf("Second question.", "Second."), HasSubstr("newest request"));
  EXPECT_THAT(FaultOf("The newest result.", "The result."), HasSubstr("newest request or result"));
  EXPECT_THAT(FaultOf(R"("call_id":"a","arguments")", R"("call_id":"c","arguments")"), HasSubstr("are apart"));
  EXPECT_THAT(
      FaultOf(R"({"role":"user","content":"First)", R"({"role":"user","content":""},{"role":"user","content":")"),
      HasSubstr("alternate"));
}

TEST(LastCheck, ABodyMayGrowOnlyByWhatWasRecalled) {
  EXPECT_THAT(FaultOf("Second question.", "<memory>Second question."), HasSubstr("larger"));
  EXPECT_EQ(FaultOf("Second question.", "<memory>Second question.", {.recalled_bytes = 8}), "");
}

}  // namespace
}  // namespace contextd::test
