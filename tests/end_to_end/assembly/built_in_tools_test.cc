#include "absl/strings/str_cat.h"
#include "tests/support/memories.h"

namespace contextd::test {
namespace {

constexpr const char* kAll =
    "built_in_tools:[BUILT_IN_TOOL_FIND_TOOLS,BUILT_IN_TOOL_EXPAND_RESULT,BUILT_IN_TOOL_SEARCH_MEMORY] ";

// The model makes one call to a built-in tool, and the backend has nothing to run.
Context CallBuiltIn(const Chat& chat, const std::string& tool, const std::string& arguments,
                    const std::string& fields = "") {
  EXPECT_THAT(chat.Append({Calls({{"own", tool, arguments}})}).pending_calls(), IsEmpty());
  return chat.Assemble({}, fields);
}

TEST(BuiltInTools, AreOptInAndMayNotShareAName) {
  const Service service;
  Chat chat(service, kAll);
  EXPECT_THAT(chat.Assemble({User("Hi")}).tool_names, ElementsAre("expand_result", "search_memory"));
  chat.SetTools({Tool("search_memory", "Mine.")});
  EXPECT_THAT(chat.TryAssemble(), IsInvalid("already has a tool named \"search_memory\""));
  chat.base.mutable_agent()->clear_built_in_tools();
  chat.Assemble();
  EXPECT_EQ(chat.Append({Calls({{"c", "search_memory"}})}).pending_calls_size(), 1);
}

TEST(BuiltInTools, FindToolsBringsInAnAllowedToolThatRoutingMissed) {
  const Service service;
  Chat chat(service, absl::StrCat(kAll, "max_tools:5"));
  std::vector<std::string> tools = {Tool("get_customer", "Look up a customer's account."),
                                    Tool("delete_customer", "Delete a customer's account.")};
  std::string allowed = "allowed_tools{names:'get_customer'";
  for (unsigned i = 0; i < 12; ++i) {
    tools.push_back(Tool(absl::StrCat("other_", i), Prose(20, i)));
    absl::StrAppend(&allowed, " names:'other_", i, "'");
  }
  chat.SetTools(tools);
  allowed += "}";
  EXPECT_THAT(chat.Assemble({User("The river and the garden.")}, allowed).tool_names,
              AllOf(Contains("find_tools"), Not(Contains("get_customer"))));
  const Context found = CallBuiltIn(chat, "find_tools", R"({"query":"customer account"})", allowed);
  EXPECT_THAT(found.tool_names, Contains("get_customer"));
  EXPECT_THAT(found.reply.request_json(), Not(HasSubstr("delete_customer")));
  EXPECT_THAT(found.reply.epoch_causes(), ElementsAre(v1::EPOCH_CAUSE_TOOL_NEEDED));
  EXPECT_TRUE(chat.Assemble({Calls({{"c", "get_customer"}}), Result("c", "Ann")}, allowed).Extends(found));
}

TEST(BuiltInTools, ExpandResultSearchesEveryEarlierResultWhenGivenNoMessage) {
  const Service service;
  const Chat chat(service, absl::StrCat(kAll, "budget{history:800}"));
  chat.Append({User("Go."), Calls({{"a"}}), Result("a", "one\nthe 结算 Port is 5433\nthree")});
  for (int step = 0; step < 60; ++step) chat.Append({Calls({{"b"}}), Result("b", Prose(40, step))});
  const Context before = chat.Assemble({Calls({{"c"}}), Result("c", "port 9 of 结算")});
  const Context found = CallBuiltIn(chat, "expand_result", R"({"find":"结算 port"})");
  EXPECT_EQ(
      found.texts.back(),
      "[message 125, result of lookup]\n1: port 9 of 结算\n[message 3, result of lookup]\n2: the 结算 Port is 5433\n");
  EXPECT_TRUE(found.Extends(before));
  EXPECT_THAT(CallBuiltIn(chat, "expand_result", R"({"find":"(absent"})").texts.back(), HasSubstr("No earlier result"));
}

TEST(BuiltInTools, ExpandResultReadsWhatWasCutOrFolded) {
  const Service service;
  const Chat chat(service, absl::StrCat(kAll, "budget{history:800}"));
  const std::string log = Repeat("ok\n", 2000) + "void 结算Total() {\n" + Repeat("ok\n", 2000);
  EXPECT_THAT(chat.Assemble({User("Go."), Calls({{"a"}, {"b"}}), Result("a", Rows(900)), Result("b", log)}).text,
              AllOf(Not(HasSubstr("R0700")), Not(HasSubstr("Total"))));
  const auto expand = [&](const std::string& arguments) {
    return CallBuiltIn(chat, "expand_result", arguments).texts.back();
  };
  EXPECT_EQ(expand(R"({"message":3,"json_path":"[699].id"})"), R"("R0700")");
  EXPECT_THAT(expand(R"({"message":3,"find":"r0700"})"),
              AllOf(HasSubstr(R"("R0700","city":"成都")"), Not(HasSubstr("R0001"))));
  chat.TalkUntilFolded(2);
  EXPECT_THAT(expand(R"({"message":4,"find":"结算total"})"), HasSubstr("2000: ok\n2001: void 结算Total() {\n2002: ok"));
  EXPECT_EQ(expand(R"({"message":"4","first_line":2001,"last_line":2002})"), "void 结算Total() {\nok");
  EXPECT_EQ(expand(R"({"message":9999})"), "error: message: there is no such message");
  EXPECT_THAT(expand(R"({"message)"), HasSubstr("error: not valid JSON"));
}

TEST(BuiltInTools, SearchMemoryShowsMemoriesWithoutCopyingThemIntoTheLog) {
  const Service service;
  const Mind ann(service);
  ann.Put("The boat is called Petrel.", "memory_id:'boat'");
  Mind(service, "bob").Put("The boat is called Fulmar.");
  const Chat chat(service, absl::StrCat(kAll, "retrieval{collections:'help'}"));
  const Context first = chat.Assemble({User("Hello")});
  const Context found = CallBuiltIn(chat, "search_memory", R"({"query":"boat name"})");
  EXPECT_THAT(found.texts.back(), AllOf(HasSubstr("Petrel"), Not(HasSubstr("Fulmar"))));
  EXPECT_TRUE(found.Extends(first));
  EXPECT_EQ(chat.Assemble().reply.request_json(), found.reply.request_json());
  ann.Call<v1::DeleteMemoryResponse>("memory_id:'boat'");
  EXPECT_THAT(chat.Assemble().text + Array(chat.Log()), Not(HasSubstr("Petrel")));
}

TEST(BuiltInTools, AWholeHistoryCallerNeedNotHoldTheirResults) {
  const Service service;
  const Chat chat(service, kAll);
  Messages history = {User("one\ntwo")};
  const auto send = [&](const Messages& more) {
    history.insert(history.end(), more.begin(), more.end());
    return chat.Assemble(history, "turn{whole_history:true}");
  };
  send({});
  const Context answered =
      send({Calls({{"own", "expand_result", R"({"message":1,"first_line":2})"}, {"c"}}), Result("c", "mine")});
  EXPECT_EQ(answered.texts.back(), "two");
  EXPECT_EQ(send({}).reply.request_json(), answered.reply.request_json());
  const Context next = send({Assistant("Two."), User("Thanks")});
  EXPECT_TRUE(next.Extends(answered));
  EXPECT_EQ(next.reply.epoch(), 1);
}

}  // namespace
}  // namespace contextd::test
