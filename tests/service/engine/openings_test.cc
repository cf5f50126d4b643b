#include "service/engine/proxy/openings.h"

#include <gmock/gmock.h>

#include <random>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tests/support/files.h"

namespace contextd::test {
namespace {

// "#" stands for a number, and "@" for some text.
struct Spelling {
  v1::Format format;
  const char* opening;
  const char* request;
  std::vector<const char*> steps;
};

const std::vector<Spelling>& Spellings() {
  static const auto* const kAll = new std::vector<Spelling>{
      {v1::FORMAT_OPENAI_CHAT,
       R"({"model":"m", "messages":[{"role":"system","content":"Be brief."}, )",
       R"({"role":"user","content":"@"})",
       {R"({"role":"assistant","content":"@"}, {"role":"user","content":[{"type":"text","text":"@"}]})",
        R"({"role":"assistant","tool_calls":[{"id":"c#","type":"function","function":{"name":"f","arguments":"{}"}}]},
           {"role":"tool","tool_call_id":"c#","content":"@"})"}},
      {v1::FORMAT_ANTHROPIC,
       R"({"model":"m","system":"Be brief.","messages":[)",
       R"({"role":"user","content":"@"})",
       {R"({"role":"assistant","content":"@"},{"role":"user","content":"@"})",
        R"({"role":"assistant","content":[{"type":"tool_use","id":"a#","name":"f","input":{}},
                                          {"type":"tool_use","id":"b#","name":"f","input":{"n":#}}]},
           {"role":"user","content":[{"type":"tool_result","tool_use_id":"a#","content":"@"},
                                     {"type":"tool_result","tool_use_id":"b#","content":"@"},
                                     {"type":"text","text":"@","cache_control":{"type":"ephemeral"}}]})"}},
      {v1::FORMAT_OPENAI_RESPONSES,
       R"({"model":"m","instructions":"Be brief.","input":[)",
       R"({"role":"user","content":"@"})",
       {R"({"role":"assistant","content":"@"},{"role":"user","content":"@"})",
        R"({"type":"reasoning","id":"r#","summary":[]},{"role":"assistant","content":"@"},
           {"type":"function_call","call_id":"c#","name":"f","arguments":"{}"},
           {"type":"function_call_output","call_id":"c#","output":"@"})"}},
      {v1::FORMAT_GEMINI,
       R"({"systemInstruction":{"parts":[{"text":"Be brief."}]},"contents":[)",
       R"({"role":"user","parts":[{"text":"@"}]})",
       {R"({"role":"model","parts":[{"text":"@"}]},{"role":"user","parts":[{"text":"@"}]})",
        R"({"role":"model","parts":[{"functionCall":{"name":"f","args":{"n":#}}}]},
           {"role":"user","parts":[{"functionResponse":{"name":"f","response":{"output":"@"}}}]})"}}};
  return *kAll;
}

std::string Filled(absl::string_view pattern, size_t number) {
  const std::string text = absl::StrCat("第", number, R"( \"é\n)", std::string(100 + (number % 400), 'x'));
  return absl::StrReplaceAll(pattern, {{"#", absl::StrCat(number)}, {"@", text}});
}

std::string BodyOf(const Spelling& spelling, const std::vector<std::string>& steps, absl::string_view end = "]}") {
  return absl::StrCat(spelling.opening, absl::StrJoin(steps, " ,"), end);
}

void AddPlaces(const Json& json, std::string& text) {
  absl::StrAppend(&text, json.begin, "-", json.end, " ");
  for (const Json& item : json.items) AddPlaces(item, text);
}

// All that a later step could use.
std::string Described(const ClientBody& body) {
  std::string text = body.request.json.Dump();
  AddPlaces(body.request.json, text);
  for (const StoredMessage& each : body.turn.messages) text += each.entry.DebugString();
  for (const Received& each : body.delivery->messages)
    absl::StrAppend(&text, each.index, "+", each.items, body.delivery->Original(each));
  for (const ClientMessage& each : body.request.messages)
    absl::StrAppend(&text, " ", each.item, ",", each.items, ",", each.before);
  return absl::StrCat(text, body.request.has_markers, body.delivery->cache_seconds);
}

class OpeningsTest : public ::testing::Test {
 protected:
  // Returns how many messages were known.
  size_t ExpectAsIfFresh(v1::Format format, const std::string& text, const std::string& tenant = "t") {
    static const Catalog* const kCatalog = Catalog::Load(InBuild("assets")).value().release();
    const ClientCall given{.format = format, .model = "m", .text = text};
    const auto read = [&](ParsedBody parsed) {
      return ClientBody::Read(given, std::move(parsed), *kCatalog, absl::FromUnixSeconds(std::ssize(text))).value();
    };
    ParsedBody parsed = openings_.Parse(tenant, format, text).value();
    const size_t known = parsed.known.size();
    std::unique_ptr<ClientBody> body = read(std::move(parsed));
    EXPECT_TRUE(Described(*body) == Described(*read({Json::Parse(text).value()}))) << text;
    openings_.Keep(tenant, std::move(body));
    return known;
  }

  static std::vector<std::string> LongTalk() {
    std::vector<std::string> steps = {Filled(Spellings()[0].request, 0)};
    while (steps.size() < 30) steps.push_back(Filled(Spellings()[0].steps[0], steps.size()));
    return steps;
  }

  Openings openings_{16 << 20};
};

TEST_F(OpeningsTest, NeverChangeWhatIsReadOfAHistoryThatGrowsAndIsEdited) {
  for (const Spelling& spelling : Spellings()) {
    std::mt19937 random(spelling.format);
    std::vector<std::string> steps = {Filled(spelling.request, 0)};
    int shortcuts = 0;
    for (int call = 0; call < 70; ++call) {
      const auto step = [&] { return Filled(spelling.steps[random() % 2], random() % 100'000); };
      steps.push_back(step());
      if (random() % 12 == 0) steps[1 + (random() % (steps.size() - 1))] = step();
      if (random() % 12 == 0) steps.resize(steps.size() - (random() % std::min<size_t>(steps.size(), 6)));
      const std::string body = BodyOf(spelling, steps, absl::StrCat(R"(], "seed":)", call, "}"));
      shortcuts += ExpectAsIfFresh(spelling.format, body) > 0 ? 1 : 0;
    }
    EXPECT_GT(shortcuts, 20) << spelling.format;
  }
}

TEST_F(OpeningsTest, RefuseWhatIsNotJsonAfterAKnownOpening) {
  const std::string body = BodyOf(Spellings()[0], LongTalk());
  for (size_t end = body.size() / 2; (end = body.find(',', end + 1)) != std::string::npos;) {
    ExpectAsIfFresh(v1::FORMAT_OPENAI_CHAT, body);
    const std::string damaged = body.substr(0, end + 1) + " ]}";
    EXPECT_EQ(openings_.Parse("t", v1::FORMAT_OPENAI_CHAT, damaged).status(), Json::Parse(damaged).status());
  }
}

TEST_F(OpeningsTest, TakeTheLastOfTwoConversations) {
  ExpectAsIfFresh(v1::FORMAT_OPENAI_CHAT, BodyOf(Spellings()[0], LongTalk()));
  const std::string twice = BodyOf(Spellings()[0], LongTalk(), R"(],"messages":[{"role":"user","content":"Hi"}]})");
  EXPECT_EQ(ExpectAsIfFresh(v1::FORMAT_OPENAI_CHAT, twice), 0);
}

TEST(ClientBody, IsNotReadAsAResponse) {
  const auto catalog = Catalog::Load(InBuild("assets")).value();
  const std::map<v1::Format, std::string> replies = {
      {v1::FORMAT_OPENAI_CHAT, R"("choices":[{"message":{"role":"user","content":"x"}}])"},
      {v1::FORMAT_OPENAI_RESPONSES, R"("output":[{"role":"user","content":"x"}])"},
      {v1::FORMAT_GEMINI, R"("candidates":[{"content":{"parts":[{"text":"x"}]}}])"}};
  for (const auto& [format, reply] : replies) {
    const Spelling& spelling = *std::ranges::find(Spellings(), format, &Spelling::format);
    const std::string text = BodyOf(spelling, {Filled(spelling.request, 0)}, absl::StrCat("],", reply, "}"));
    const auto body = ClientBody::Read({.format = format, .text = text}, {Json::Parse(text).value()}, *catalog, {});
    EXPECT_THAT(std::string(body.status().message()), ::testing::HasSubstr("as a response")) << text;
  }
}

TEST_F(OpeningsTest, CountTowardsTheLimitOnValues) {
  ExpectAsIfFresh(v1::FORMAT_OPENAI_CHAT, BodyOf(Spellings()[0], LongTalk()));
  const std::string zeros = absl::StrJoin(std::vector<int>(Json::kMaxValues - 100), ",");
  const std::string body = BodyOf(Spellings()[0], LongTalk(), absl::StrCat(R"(],"x":[)", zeros, "]}"));
  EXPECT_FALSE(openings_.Parse("t", v1::FORMAT_OPENAI_CHAT, body).ok());
}

TEST_F(OpeningsTest, AreEachTenantsOwnUntilForgotten) {
  const std::string body = BodyOf(Spellings()[0], LongTalk());
  ExpectAsIfFresh(v1::FORMAT_OPENAI_CHAT, body);
  EXPECT_EQ(ExpectAsIfFresh(v1::FORMAT_OPENAI_CHAT, body, "other"), 0);
  EXPECT_GT(ExpectAsIfFresh(v1::FORMAT_OPENAI_CHAT, body), 40);
  openings_.Forget("t");
  EXPECT_EQ(ExpectAsIfFresh(v1::FORMAT_OPENAI_CHAT, body), 0);
}

}  // namespace
}  // namespace contextd::test
