// What real transcripts hold is stored as it came, and repaired when it is sent.

#include "tests/support/chat.h"

namespace contextd::test {
namespace {

TEST(Repair, ClosesAnUnansweredCallAndKeepsItsFinishedSibling) {
  const Service service;
  const Context context =
      Chat(service).Assemble({User("Do both."), Calls({{"a"}, {"b"}}), Result("b", "finished"), User("never mind")});
  EXPECT_THAT(context.texts, AllOf(Contains("finished"), Contains(HasSubstr("cancelled"))));
  EXPECT_TRUE(context.Warns(v1::WARNING_CODE_REPAIRED));
}

TEST(Repair, SendsBrokenArgumentsInsideValidJson) {
  const Service service;
  const Chat chat(service);
  const Messages broken = {User("Search."), Calls({{"c", "search", R"({"query":"red sho)"}}), Result("c", "error")};
  chat.Append(broken);
  EXPECT_EQ(chat.Log(), broken);
  const Context context = chat.Assemble({User("Try again.")});
  EXPECT_THAT(context.text, HasSubstr("red sho"));
  EXPECT_TRUE(context.Warns(v1::WARNING_CODE_REPAIRED));
}

TEST(Repair, CopesWithAnAssistantOpeningAndEmptyMessages) {
  const Service service;
  const Chat chat(service);
  const Messages odd = {Assistant("How can I help?"), User(""), Assistant(""), Calls({{"c"}}), Result("c", "")};
  const Context context = chat.Assemble(odd);
  EXPECT_THAT(context.texts, Contains("How can I help?"));
  EXPECT_TRUE(context.Omits(v1::OMISSION_REASON_EMPTY_MESSAGE));
  EXPECT_EQ(chat.Log(), odd);
}

TEST(Repair, GivesRepeatedAndIllegalCallIdsStableNewOnes) {
  const Service service;
  const Chat chat(service);
  const std::string foreign = Repeat("fc.1/", 18);
  const Context first = chat.Assemble({User("Go."), Calls({{"x"}, {"x"}}), Result("x", "one"), Result("x", "two"),
                                       Calls({{foreign, "a.b c"}}), Result(foreign, "three")});
  EXPECT_TRUE(chat.Assemble({Calls({{"x"}}), Result("x", "four")}).Extends(first));
}

TEST(Repair, AsksTheModelToGoOnWhenItSpokeLast) {
  const Service service;
  EXPECT_THAT(Chat(service).Assemble({User("Count."), Assistant("One")}).texts,
              ElementsAre("Count.", "One", "[automatic marker: the user has not replied]"));
}

TEST(Repair, KeepsBothSidesOfANulByte) {
  Service service;
  const Chat chat(service);
  const std::string text("ab\0cd", 5);
  chat.Append({User("Read."), Calls({{"c"}}), Result("c", text)});
  service.Restart();
  EXPECT_EQ(chat.Assemble().texts.back(), text);
}

TEST(Formats, ReadsMessagesAsTheSdkDumpsThemAndListsThemUnchanged) {
  const Service service;
  const Chat chat(service, "system:'Be kind.'");
  const std::string reply =
      R"({"content":null,"refusal":null,"role":"assistant","annotations":[],"audio":null,"function_call":null,)"
      R"("tool_calls":[{"id":"a","function":{"arguments":"{}","name":"f"},"type":"function"}]})";
  const Messages dumped = {
      R"({"role":"developer","content":"Use metric units."})",
      R"({"role":"user","name":"Ann Lee","content":[{"type":"text","text":"How far?"},{"type":"text","text":"多远？"}]})",
      reply, R"({"role":"tool","tool_call_id":"a","content":[{"type":"text","text":"12 km"}]})",
      R"({"role":"system","content":"Round up."})"};
  const Context context = chat.Assemble(dumped);
  EXPECT_THAT(context.texts, ElementsAre("Be kind.\n\nUse metric units.", "How far?多远？", "f{}", "12 km",
                                         "<instruction>\nRound up.\n</instruction>"));
  EXPECT_THAT(context.reply.request_json(), Not(HasSubstr("annotations")));
  EXPECT_EQ(context.body["model"].text, "gpt-4o");
  EXPECT_EQ(context.body["max_completion_tokens"].AsInteger(), context.reply.output_reserve());
  EXPECT_EQ(chat.Log(), dumped);
}

TEST(Formats, TakesAndGivesTypedMessages) {
  const Service service;
  const Chat chat(service);
  const auto reply = chat.Call<v1::AssembleContextResponse>(R"(
      agent { system: 'Be kind.' tools_json: '[{"name":"f","input_schema":{"type":"object"}}]' }
      turn { messages { role: ROLE_USER parts { text: 'Go' } }
             messages { role: ROLE_ASSISTANT tool_calls { id: 'a' name: 'f' arguments_json: '{}' } }
             messages { role: ROLE_TOOL tool_call_id: 'a' parts { text: 'done' } } })");
  ASSERT_EQ(reply.messages_size(), 4);
  EXPECT_EQ(reply.messages(2).tool_calls(0).name(), "f");
  EXPECT_EQ(reply.messages(3).parts(0).text(), "done");
  EXPECT_EQ(reply.tools(0).parameters_json(), R"({"type":"object"})");
  EXPECT_THAT(chat.Log(), ElementsAre(User("Go"), Calls({{"a", "f"}}), Result("a", "done")));
}

}  // namespace
}  // namespace contextd::test
