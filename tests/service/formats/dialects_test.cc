#include <gmock/gmock.h>

#include "memory/session/message.h"
#include "service/formats/format.h"

namespace contextd::test {
namespace {

// One exchange: a question, a reply with a call, and its result.
constexpr auto kSpellings = std::to_array<std::pair<v1::Format, absl::string_view>>({
    {v1::FORMAT_OPENAI_CHAT, R"([{"role":"user","content":"天气?"},
      {"role":"assistant","content":"Looking.","tool_calls":[
        {"id":"c1","type":"function","function":{"name":"weather","arguments":"{\"id\":7300000000000000123}"}}]},
      {"role":"tool","tool_call_id":"c1","content":"Rain."}])"},
    {v1::FORMAT_OPENAI_RESPONSES, R"([{"role":"user","content":"天气?"}, {"role":"assistant","content":"Looking."},
      {"type":"function_call","call_id":"c1","name":"weather","arguments":"{\"id\":7300000000000000123}"},
      {"type":"function_call_output","call_id":"c1","output":"Rain."}])"},
    {v1::FORMAT_ANTHROPIC, R"([{"role":"user","content":"天气?"},
      {"role":"assistant","content":[{"type":"text","text":"Looking."},
        {"type":"tool_use","id":"c1","name":"weather","input":{"id":7300000000000000123}}]},
      {"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":"Rain."}]}])"},
    {v1::FORMAT_GEMINI, R"([{"role":"user","parts":[{"text":"天气?"}]},
      {"role":"model","parts":[{"text":"Looking."},
        {"functionCall":{"id":"c1","name":"weather","args":{"id":7300000000000000123}}}]},
      {"role":"user","parts":[{"functionResponse":{"id":"c1","name":"weather","response":{"output":"Rain."}}}]}])"},
});

void ExpectTheExchange(const std::vector<Received>& read) {
  ASSERT_EQ(read.size(), 3);
  EXPECT_EQ(TextOf(read[0].message), "天气?");
  EXPECT_EQ(TextOf(read[1].message), "Looking.");
  ASSERT_EQ(read[1].message.tool_calls_size(), 1);
  EXPECT_EQ(read[1].message.tool_calls(0).name(), "weather");
  EXPECT_EQ(read[1].message.tool_calls(0).arguments_json(), R"({"id":7300000000000000123})");
  EXPECT_EQ(read[2].message.role(), v1::ROLE_TOOL);
  EXPECT_EQ(read[2].message.tool_call_id(), read[1].message.tool_calls(0).id());
  EXPECT_THAT(TextOf(read[2].message), ::testing::HasSubstr("Rain."));
}

TEST(Dialects, AnExchangeIsTheSameAfterAnyFormatHasSpelledIt) {
  for (const auto& [from, spelling] : kSpellings) {
    const Delivery read = ReadMessages(Json::Parse(spelling).value(), from).value();
    for (const auto& [to, unused] : kSpellings) {
      SCOPED_TRACE(v1::Format_Name(from) + " to " + v1::Format_Name(to));
      Json written = Json::Array();
      for (const Received& each : read.messages)
        std::ranges::move(WriteMessage(each.message, to), std::back_inserter(written.items));
      ExpectTheExchange(ReadMessages(written, to).value().messages);
    }
  }
}

TEST(Dialects, ABlockThatIsNotUnderstoodGoesBackOnlyToItsOwnFormat) {
  const Json given =
      Json::Parse(R"({"role":"assistant","content":[{"type":"text","text":"See."},{"type":"hologram","n":1}]})")
          .value();
  const v1::Message message = ReadMessages(given, v1::FORMAT_ANTHROPIC).value().messages.at(0).message;
  EXPECT_EQ(WriteMessage(message, v1::FORMAT_ANTHROPIC).at(0).Dump(), given.Dump());
  EXPECT_THAT(WriteMessage(message, v1::FORMAT_GEMINI).at(0).Dump(), ::testing::Not(::testing::HasSubstr("hologram")));
}

TEST(Dialects, AnErrorNamesItsPlace) {
  const Json given = Json::Parse(R"([{"role":"user","content":"Hi"},{"role":"robot","content":"Hi"}])").value();
  for (const auto& [format, unused] : kSpellings) {
    const std::string message(ReadMessages(given, format).status().message());
    EXPECT_THAT(message, ::testing::StartsWith(format == v1::FORMAT_GEMINI ? "[" : "[1].role")) << format;
  }
}

}  // namespace
}  // namespace contextd::test
