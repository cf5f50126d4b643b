#include "tests/support/chat.h"

namespace contextd::test {
namespace {

TEST(BadInput, NamesTheFieldAndTheMessageAndStoresNothing) {
  const Service service;
  const Chat chat(service);
  for (const auto& [message, error] : std::map<std::string, std::string>{
           {R"({"role":"robot","content":"x"})", "turn.messages_json[1].role"},
           {R"({"role":"user","content":7})", "turn.messages_json[1].content"},
           {R"({"role":"user","content":[{"type":"text"}]})", "turn.messages_json[1].content[0].text"},
           {R"({"role":"assistant","tool_calls":[{"id":"a"}]})", "turn.messages_json[1].tool_calls[0].function"},
           {Result("nobody", "x"), "turn.messages_json[1].tool_call_id"},
           {R"("text")", "turn.messages_json[1]: must be an object"},
           {R"({"role":"user","content":"\ud83d"})", "turn.messages_json: not valid JSON"},
           {R"({"role":)", "turn.messages_json: not valid JSON"},
           {Repeat("[", 100'000), "nested deeper than 64"}}) {
    EXPECT_THAT(chat.TryAppend({User("Fine."), message}), IsInvalid(error));
    EXPECT_THAT(chat.TryAssemble({User("Fine."), message}), IsInvalid(error));
  }
  EXPECT_THAT(chat.Log(), IsEmpty());
}

TEST(BadInput, IsRefusedInEveryPartOfARequest) {
  const Service service;
  const Chat chat(service);
  for (const auto& [fields, error] :
       std::map<std::string, std::string>{{"user_id:''", "user_id: is required"},
                                          {"session_id:'a\\nb'", "session_id: must not hold control characters"},
                                          {"session_id:'" + Repeat("x", 257) + "'", "the limit is 256"},
                                          {"model:''", "model: is required"},
                                          {"agent{profile:'nope'}", "agent.profile"},
                                          {"agent{budget{history:-1}}", "agent.budget.history"},
                                          {R"(agent{tools_json:'[{"name":""}]'})", "agent.tools_json[0]"},
                                          {R"(agent{tools_json:'[{"name":"a"},{"name":"a"}]'})", "two tools are named"},
                                          {"turn{time{seconds:1700000000000}}", "really milliseconds"},
                                          {"turn{messages{role:ROLE_USER}}", "not both"},
                                          {"turn{message_times{} message_times{}}", "2 times for 1 messages"},
                                          {"documents{score:nan}", "documents[0].score"},
                                          {Repeat("documents{} ", 1001), "more than 1,000"}}) {
    EXPECT_THAT(chat.TryAssemble({User("Fine.")}, fields), IsInvalid(error));
  }
  EXPECT_THAT(chat.TryAppend({}), IsInvalid("no messages"));
  EXPECT_THAT(chat.TryAppend({User("Fine.")}, "usage_json:'{}'"), IsInvalid("usage_json"));
  EXPECT_THAT(chat.TryAppend(Messages(20'001, User("x"))), IsInvalid("the limit for one turn is 20,000"));
  EXPECT_THAT(chat.Try<v1::ListMessagesResponse>("page_token:'junk'"), IsInvalid("page_token"));
  EXPECT_THAT(chat.Log(), IsEmpty());
}

TEST(Limits, RequestsAndRepliesMayPassFourMegabytes) {
  const Service service;
  const std::string url = "data:image/png;base64," + Repeat("AAAA", 1'500'000);
  const Chat chat(service);
  const std::string message = R"({"role":"user","content":[{"type":"image_url","image_url":{"url":")" + url + "\"}}]}";
  EXPECT_GT(chat.Assemble({message}).reply.request_json().size(), 6'000'000);
  EXPECT_TRUE(chat.Log() == Messages{message});
}

TEST(Limits, TheRequestSizeIs32MegabytesAndCanBeSet) {
  Service service;
  const Chat chat(service);
  EXPECT_THAT(chat.TryAppend({User(std::string(33 << 20, 'x'))}),
              FailsWith(absl::StatusCode::kResourceExhausted, "33554432"));
  service.flags = {"--max_request_mb=1"};
  service.Restart();
  EXPECT_THAT(chat.TryAppend({User(std::string(2 << 20, 'x'))}),
              FailsWith(absl::StatusCode::kResourceExhausted, "1048576"));
}

}  // namespace
}  // namespace contextd::test
