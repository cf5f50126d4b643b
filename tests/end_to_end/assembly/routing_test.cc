#include "absl/strings/str_cat.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

Chat RoutedChat(const Service& service, const std::string& agent = "", int others = 20) {
  std::vector<std::string> tools = {Tool("refund_order", "Refund the money paid for an order. 为订单退款。"),
                                    Tool("track_parcel", "Find where a parcel is. 查询包裹物流。"),
                                    Tool("get_forecast", "Weather forecast for a city."),
                                    Tool("book_table", "Reserve a table at a restaurant."),
                                    Tool("reset_password", "Send a link to reset a password.")};
  for (int i = 0; i < others; ++i) tools.push_back(Tool(absl::StrCat("other_", i), Prose(25, i)));
  Chat chat(service, "profile:'support' budget{retrieved:0} " + agent);
  chat.SetTools(tools);
  return chat;
}

TEST(Routing, SendsACatalogueWholeUntilItPassesTheAgentsMaximum) {
  const Service service;
  const auto offered = [&](const std::string& agent, int others) {
    return RoutedChat(service, agent, others).Assemble({User("Refund my order.")}, "preview:true").tool_names.size();
  };
  EXPECT_EQ(offered("", 3), 8);
  EXPECT_EQ(offered("", 4), 8);
  EXPECT_EQ(offered("max_tools:0", 20), 25);
  EXPECT_EQ(offered("max_tools:2", 20), 2);
}

TEST(Routing, FillsTheSlotWithCompanionsOfTheBestMatchOrWithAnyWhenNothingMatches) {
  const Service service;
  std::vector<std::string> tools;
  tools.reserve(28);
  for (int i = 0; i < 20; ++i) tools.push_back(Tool(absl::StrCat("other_", i), Prose(25, i)));
  for (const char* verb : {"start", "lock", "refuel", "park", "wash", "heat", "tow", "charge"})
    tools.push_back(Tool(absl::StrCat("z_", verb), absl::StrCat("Part of the vehicle controls: ", verb, " it.")));
  Chat chat(service, "budget{tools:330 retrieved:0}");
  chat.SetTools(tools);
  for (const char* request : {"Refuel.", "???"})
    EXPECT_GT(chat.Assemble({User(request)}, "preview:true").slot(v1::SLOT_TOOLS).tokens(), 290) << request;
  EXPECT_THAT(chat.Assemble({User("Refuel.")}).tool_names,
              testing::IsSupersetOf({"z_start", "z_lock", "z_wash", "z_heat"}));
}

TEST(Routing, FindsAToolThatIsDescribedInTheOtherLanguage) {
  const Service service;
  EXPECT_THAT(RoutedChat(service, "max_tools:2").Assemble({User("帮我在饭店订个位子")}).tool_names,
              Contains("book_table"));
  Chat chinese(service, "max_tools:1", "bo");
  chinese.SetTools({Tool("a", "查询明天的天气"), Tool("b", "给客户发送电子邮件"), Tool("c", "计算贷款利息")});
  EXPECT_THAT(chinese.Assemble({User("Write an email to the client.")}).tool_names, ElementsAre("b"));
}

TEST(Routing, AToolsVectorOutlivesARestartAndServesAnotherAgent) {
  Service service;
  RoutedChat(service, "system:'For Ann.'", 100).Assemble({User("Hello there, shop.")}, "preview:true");
  service.Settle();
  service.Restart();
  const Chat other = RoutedChat(service, "system:'For Bo.' max_tools:2", 100);
  EXPECT_THAT(other.Assemble({User("I cannot log in, my login is forgotten.")}).tool_names, Contains("reset_password"));
}

TEST(Routing, FindsAToolByMeaningInASmallCatalogueAtOnceAndInALargeOneOnceEmbedded) {
  const Service service;
  for (const int others : {20, 200}) {
    const Chat chat = RoutedChat(service, "", others);
    if (others > 20) {
      EXPECT_THAT(chat.Assemble({User("Weather, please.")}, "preview:true").tool_names, Contains("get_forecast"));
      service.Settle();
    }
    EXPECT_THAT(chat.Assemble({User("I cannot log in, my login is forgotten.")}, "preview:true").tool_names,
                Contains("reset_password"));
    EXPECT_THAT(chat.Assemble({User("我的包裹到哪了")}, "preview:true").tool_names, Contains("track_parcel"));
  }
}

TEST(Routing, RulesComeFirstButNeverPassAllowedTools) {
  const Service service;
  const Chat chat = RoutedChat(service, R"(tool_options{key:'other_1' value{pinned:true}}
                                           tool_options{key:'other_12' value{keywords:['cart','发票']}}
                                           tool_options{key:'other_13' value{patterns:'RMA-\\d+'}}
                                           tool_options{key:'other_14' value{stages:'checkout'}} max_tools:3)");
  const auto offered = [&](const std::string& request, const std::string& fields = "") {
    return chat.Assemble({User(request + " Refund the order and track the parcel.")}, "preview:true " + fields)
        .tool_names;
  };
  EXPECT_THAT(offered("A cartoon."), ElementsAre("other_1", "refund_order", "track_parcel"));
  EXPECT_THAT(offered("My CART."), Contains("other_12"));
  EXPECT_THAT(offered("开发票吧。"), Contains("other_12"));
  EXPECT_THAT(offered("About RMA-77."), Contains("other_13"));
  EXPECT_THAT(offered("", "stage:'checkout'"), Contains("other_14"));
  EXPECT_THAT(offered("My cart.", "allowed_tools{names:['other_5','other_6','other_7','refund_order']}"),
              AllOf(Not(Contains("other_1")), Not(Contains("other_12"))));
}

TEST(Routing, ARetryOffersTheSameThoughARuledToolDoesNotFit) {
  const Service service;
  std::string rules = "max_tools:0 budget{tools:400} tool_options{key:'huge' value{pinned:true}}";
  std::vector<std::string> tools = {Tool("huge", Prose(500))};
  for (unsigned i = 0; i < 12; ++i) {
    tools.push_back(Tool(absl::StrCat("small_", i), Prose(5, i)));
    if (i < 6) absl::StrAppend(&rules, "tool_options{key:'small_", i, "' value{keywords:'river'}}");
  }
  Chat chat(service, rules);
  chat.SetTools(tools);
  const Context first = chat.Assemble({User("The river.")});
  EXPECT_EQ(first.tool_names.size(), 12);
  EXPECT_EQ(chat.Assemble().reply.request_json(), first.reply.request_json());
}

TEST(Routing, ABadPatternIsRefusedByName) {
  const Service service;
  EXPECT_THAT(service.Try<v1::PutAgentResponse>(R"(agent_id:'a' agent{tools_json:'[{"name":"f"}]'
                                                   tool_options{key:'f' value{patterns:'(a'}}})"),
              IsInvalid(R"(agent.tool_options[f].patterns: "(a" is not valid RE2)"));
}

TEST(Routing, GoAheadKeepsTheToolUnderDiscussion) {
  const Service service;
  for (const char* agreement : {"go ahead", "好的", "It is 88213."}) {
    Chat chat = RoutedChat(service);
    chat.base.set_session_id(agreement);
    const Context first = chat.Assemble({User("I want my money back for this order.")});
    const Context second = chat.Assemble({Assistant("I can refund it. Shall I?"), User(agreement)});
    EXPECT_THAT(second.tool_names, Contains("refund_order"));
    EXPECT_TRUE(second.Extends(first));
  }
}

TEST(Routing, BringsInTheToolThatTheAssistantProposed) {
  const Service service;
  const Chat chat = RoutedChat(service);
  EXPECT_THAT(chat.Assemble({User("Is the garden bridge wide?")}).tool_names, Not(Contains("reset_password")));
  const Context agreed = chat.Assemble({Assistant("Shall I send a link to reset your password?"), User("Yes please")});
  EXPECT_THAT(agreed.tool_names, Contains("reset_password"));
  EXPECT_THAT(agreed.reply.epoch_causes(), ElementsAre(v1::EPOCH_CAUSE_TOOL_NEEDED));
}

TEST(Routing, KeepsTheCacheHitAboveEightyPercentOnALargeCatalogue) {
  const Service service;
  const Chat chat = RoutedChat(service, "system:" + Literal(Prose(1200)), 300);
  chat.Assemble({User("Hi")}, "preview:true");
  service.Settle();
  const std::vector<std::pair<std::string, Messages>> topics = {
      {"track_parcel", {"Where is my parcel?", "Its number is 5512.", "When will the parcel arrive?"}},
      {"refund_order", {"I would like a refund.", "Order 7781.", "Go ahead"}},
      {"get_forecast",
       {"Will it rain in Oslo on Friday?", "And in Bergen?", "Thanks. What about the weather on Sunday?"}},
      {"book_table", {"Reserve a restaurant for two.", "At eight.", "Yes"}}};
  double sent = 0;
  double cached = 0;
  const auto call = [&](const Messages& turn, const std::string& tool) {
    const Context context = chat.Assemble(turn);
    EXPECT_THAT(context.tool_names, Contains(tool)) << turn.back();
    sent += context.reply.input_tokens();
    cached += context.reply.expected_cached_tokens();
  };
  for (const auto& [tool, requests] : topics) {
    for (const std::string& request : requests) {
      call({User(request)}, tool);
      call({Calls({{"c", tool}}), Result("c", Rows(2))}, tool);
      chat.Append({Assistant("Here you are.")});
    }
  }
  RecordProperty("cache_hit", absl::StrCat(cached / sent));
  EXPECT_GE(cached / sent, 0.8);
  EXPECT_EQ(service.Metric("contextd_routed_requests_total"), 24);
}

}  // namespace
}  // namespace contextd::test
