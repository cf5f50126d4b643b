// What a call adds to its agent: context, allowed tools, provider parameters, a task and documents.

#include "absl/strings/str_cat.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

std::vector<std::string> Catalogue() {
  std::vector<std::string> tools = {Tool("refund_order", "Refund a customer's order."),
                                    Tool("track_parcel", "Find where a parcel is.")};
  for (unsigned i = 0; i < 20; ++i) tools.push_back(Tool(absl::StrCat("other_", i), Prose(40, i)));
  return tools;
}

TEST(SessionContext, FollowsTheSharedPrefixAndOutlastsFolds) {
  const Service service;
  const Chat ann(service, "system:'Shop rules.' budget{history:400}");
  const Chat bob(service, "system:'Shop rules.' budget{history:400}", "bob");
  EXPECT_THAT(ann.Assemble({User("Hi")}, "session_context:'Ann, gold'").texts,
              ElementsAre("Shop rules.", "<session_context>\nAnn, gold\n</session_context>", "Hi"));
  EXPECT_EQ(bob.Assemble({User("Hi")}, "session_context:'Bob'").texts[0], "Shop rules.");
  EXPECT_THAT(ann.TalkUntilFolded(2).texts[1], HasSubstr("Ann, gold"));
  const Context changed = ann.Assemble({}, "session_context:'Ann, platinum'");
  EXPECT_THAT(changed.reply.epoch_causes(), ElementsAre(v1::EPOCH_CAUSE_SESSION_CONTEXT_CHANGED));
  EXPECT_THAT(ann.Assemble({}, "session_context:''").Block("session_context"), IsEmpty());
}

TEST(TurnContext, IsFrozenForTheTurnAndNeverChangesThePrefix) {
  const Service service;
  const Chat chat(service, "system:'Rules.'");
  const Context first = chat.Assemble({User("What is open?")}, "turn_context:'10:00:00, call 1'");
  Chat(service, "", "ann", "other").Append({User("The bakery is open on Sundays.")});
  const Context looped = chat.Assemble({Calls({{"c"}}), Result("c", "[]")}, "turn_context:'10:00:02, call 2'");
  EXPECT_TRUE(looped.Extends(first));
  EXPECT_THAT(looped.text, Not(HasSubstr("call 2")));
  const Context next = chat.Assemble({Assistant("Nothing."), User("Thanks")}, "turn_context:'10:05:00'");
  EXPECT_TRUE(next.Extends(looped));
  EXPECT_THAT(next.Block("turn_context"), HasSubstr("10:05:00"));
}

TEST(Tools, GiveTheSameBytesInAnyOrderAndAfterARestart) {
  Service service;
  std::vector<std::string> tools = Catalogue();
  tools.resize(5);
  Chat chat(service);
  chat.SetTools(tools);
  const Context first = chat.Assemble({User("Hi")});
  service.Restart();
  std::ranges::reverse(tools);
  chat.SetTools(tools);
  const Context second = chat.Assemble();
  EXPECT_EQ(second.reply.request_json(), first.reply.request_json());
  EXPECT_EQ(second.reply.epoch(), first.reply.epoch());
}

TEST(AllowedTools, ARevokedToolIsGoneFromTheVeryNextRequest) {
  const Service service;
  for (const int budget : {5000, 200}) {  // Sent whole, then routed.
    Chat chat(service, absl::StrCat("budget{tools:", budget, "}"), "ann", absl::StrCat(budget));
    chat.SetTools(Catalogue());
    EXPECT_THAT(chat.Assemble({User("Refund my order.")}).tool_names, Contains("refund_order"));
    const Context next = chat.Assemble({Calls({{"c"}}), Result("c", "ok")}, "allowed_tools{names:'track_parcel'}");
    EXPECT_THAT(next.tool_names, ElementsAre("track_parcel"));
    EXPECT_THAT(next.reply.epoch_causes(), Contains(v1::EPOCH_CAUSE_TOOL_REVOKED));
    EXPECT_TRUE(next.Omits(v1::OMISSION_REASON_TOOL_NOT_ALLOWED));
    EXPECT_THAT(chat.Assemble({}, "allowed_tools{}").tool_names, IsEmpty());
  }
}

TEST(Params, AreMergedIntoTheBody) {
  const Service service;
  const std::string params = R"("temperature":0.20,"stream":true,"thinking":{"type":"enabled"},)"
                             R"("response_format":{"type":"json_object"}})";
  EXPECT_TRUE(Chat(service)
                  .Assemble({User("Hi")}, "params_json:" + Literal("{" + params))
                  .reply.request_json()
                  .ends_with(params));
}

TEST(Params, AForcedToolIsOfferedWhateverTheBudget) {
  const Service service;
  Chat chat(service, "budget{tools:0}");
  chat.SetTools(Catalogue());
  const std::string force = R"(params_json:'{"tool_choice":{"type":"function","function":{"name":"other_7"}}}')";
  EXPECT_THAT(chat.Assemble({User("Refund my order.")}, force).tool_names, ElementsAre("other_7"));
  EXPECT_THAT(chat.TryAssemble({}, force + " allowed_tools{names:'other_1'}"), IsInvalid("not in allowed_tools"));
}

TEST(Params, ALargerOutputLimitRaisesTheReserve) {
  const Service service;
  const Context context = Chat(service).Assemble({User("Hi")}, R"(params_json:'{"max_tokens":9000}')");
  EXPECT_EQ(context.reply.output_reserve(), 9000);
  EXPECT_TRUE(context.body["max_completion_tokens"].is_null());
}

TEST(Params, AClashIsRefusedByName) {
  const Service service;
  const Chat chat(service);
  for (const auto& [params, error] :
       std::map<std::string, std::string>{{R"({"model":"o3"})", "params_json.model"},
                                          {R"({"messages":[]})", "params_json.messages"},
                                          {R"({"tools":[]})", "params_json.tools"},
                                          {R"({"tool_choice":"required"})", "a tool is required"},
                                          {R"({"max_tokens":1,"max_completion_tokens":2})", "not both"},
                                          {"[]", "must be a JSON object"}}) {
    EXPECT_THAT(chat.TryAssemble({User("Hi")}, "params_json:" + Literal(params)), IsInvalid(error));
  }
}

TEST(Slots, GoOnTheWireInTheOrderThatSuitsCacheAndAttention) {
  const Service service;
  Chat(service, "", "ann", "old").Append({User("My tent is the green Hilleberg.")});
  const Chat chat(service, "system:'Rules.'");
  chat.Append({User("Never call me."), Assistant("Fine.")});
  chat.Call<v1::FoldSessionResponse>();
  const Context context = chat.Assemble({User("Hi"), Assistant("Hello."), User("Which is my tent?")},
                                        "session_context:'c' turn_context:'t' task:'k' documents{text:'A tent.'}");
  using ::testing::StartsWith;
  EXPECT_THAT(context.texts, ElementsAre("Rules.", StartsWith("<session_context>"), StartsWith("<summary>"), "Hi",
                                         "Hello.", StartsWith("<memory>"), StartsWith("<documents>"),
                                         StartsWith("<turn_context>"), "Which is my tent?", StartsWith("<task>")));
}

TEST(Slots, SystemToolsAndHistoryBorrowFromEachOtherButASetBudgetIsACap) {
  const Service service;
  const auto history = [&](const std::string& agent) {
    return Chat(service, agent).Assemble({User("Hi")}, "preview:true").slot(v1::SLOT_HISTORY).budget();
  };
  EXPECT_EQ(history(""), 800 + 1500 + 4000 - 3);
  EXPECT_NEAR(history("system:" + Literal(Prose(3000))), 800 + 1500 + 4000 - 3000, 10);
  EXPECT_EQ(history("budget{history:1234}"), 1234);
  EXPECT_EQ(history("profile:'code-large'"), 1000 + 2000 + 32'000 - 3);
}

TEST(Slots, ThePromptTheRequestAndTheTaskOverrunWithAWarningRatherThanBeCut) {
  const Service service;
  const Context context = Chat(service, "budget{system:10 task:10} system:" + Literal(Prose(100, 1)))
                              .Assemble({User(Prose(100, 2))}, "task:" + Literal(Prose(100, 3)));
  EXPECT_THAT(context.texts, ElementsAre(Prose(100, 1), Prose(100, 2), HasSubstr(Prose(100, 3))));
  EXPECT_EQ(context.reply.warnings_size(), 2);
}

TEST(Documents, CarryTitleAndUrlAndAPinnedOneIsSentWhole) {
  const Service service;
  const Context context = Chat(service, "budget{retrieved:100}")
                              .Assemble({User("Can I return boots?")},
                                        "documents{id:'a' text:'Boots can be returned.'}"
                                        "documents{id:'terms' title:'Terms' url:'https://shop.example/t' pinned:true"
                                        " text:" +
                                            Literal(Prose(400)) + "}");
  EXPECT_THAT(context.Block("documents"), HasSubstr("[terms] Terms https://shop.example/t\n" + Prose(400)));
  EXPECT_TRUE(context.Omits(v1::OMISSION_REASON_DOCUMENT_NOT_SELECTED));
}

TEST(Documents, TheCallersScoreRanksThoseThatMatchAlike) {
  const Service service;
  const Context context =
      Chat(service, "retrieval{max_passages:1}")
          .Assemble({User("Can I return boots?")},
                    "documents{id:'old' score:0.2 text:'Boots may be returned within ten days.'}"
                    "documents{id:'new' score:0.9 text:'Boots may be returned within sixty days.'}");
  EXPECT_EQ(context.Block("documents"), "<documents>\n[new]\nBoots may be returned within sixty days.\n</documents>");
}

TEST(Documents, DoNotPileUpOverAChat) {
  const Service service;
  const Chat chat(service);
  for (unsigned turn = 0; turn < 5; ++turn) {
    const Context context = chat.Assemble({User("The river?")}, "documents{text:" + Literal(Prose(200, turn)) + "}");
    EXPECT_THAT(context.texts, Contains(HasSubstr("<documents>")).Times(1));
    EXPECT_EQ(context.reply.epoch(), 1);
    chat.Append({Assistant("It is wide.")});
  }
}

TEST(Documents, ThatArriveInAToolLoopGoAfterTheLatestResults) {
  const Service service;
  const Chat chat(service);
  const Context first = chat.Assemble({User("Boots?")});
  const Context second = chat.Assemble({Calls({{"c"}}), Result("c", "ok")}, "documents{text:'Boots are sold out.'}");
  EXPECT_TRUE(second.Extends(first));
  EXPECT_THAT(second.texts.back(), HasSubstr("sold out"));
}

}  // namespace
}  // namespace contextd::test
