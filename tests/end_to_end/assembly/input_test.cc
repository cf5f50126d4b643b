#include "tests/support/chat.h"

namespace contextd::test {
namespace {

constexpr const char* kRooms = R"(input {filter_noise: true split_requests: true
  templates {pattern: '(?:帮我)?(?:查一下|看看)(?P<time>.+?)(?:有没有|还有)空的?会议室.*' rewrite: '查询会议室 时间={time}'}
  templates {pattern: '(?i)(?:could you )?track (?:my )?order (?P<id>\\w+).*' rewrite: 'track order={id}'}})";

TEST(Input, IsSentAsTypedUnlessTheAgentAsks) {
  const Service service;
  const std::string typed = "Um, book a room!!!!! Also, send Ann the agenda.";
  const Context context = Chat(service).Assemble({User(typed)});
  EXPECT_EQ(context.text, typed);
  EXPECT_FALSE(context.reply.has_input());
}

TEST(Input, IsFilteredSplitAndRewrittenWhileTheLogKeepsTheOriginal) {
  const Service service;
  const Chat chat(service, kRooms);
  const std::string typed = "嗯，那个，帮我查一下明天下午三点有没有空的会议室？？？？另外提醒我交周报！！！";
  const Context context = chat.Assemble({User(typed)});
  EXPECT_EQ(context.text, "1. 查询会议室 时间=明天下午三点\n2. 提醒我交周报！");
  const v1::InputReport& report = context.reply.input();
  EXPECT_THAT(report.changes(),
              ElementsAre(v1::INPUT_CHANGE_NOISE_FILTERED, v1::INPUT_CHANGE_SPLIT, v1::INPUT_CHANGE_REWRITTEN));
  EXPECT_LT(report.sent_tokens(), report.original_tokens());
  EXPECT_EQ(report.sent_tokens(), context.slot(v1::SLOT_TASK).tokens());
  EXPECT_TRUE(context.Omits(v1::OMISSION_REASON_INPUT_SHAPED));
  EXPECT_THAT(chat.Log(), ElementsAre(User(typed)));
  EXPECT_EQ(service.Metric(R"(contextd_request_tokens_total{agent="inline",stage="typed")"), report.original_tokens());

  const Context next = chat.Assemble({Assistant("好的"), User("Could you track my order A77 for me?")});
  EXPECT_TRUE(next.Extends(context));
  EXPECT_EQ(next.texts.back(), "track order=A77");
}

TEST(Input, IsNotRewrittenWhereThatWouldLoseANumberOrANegation) {
  const Service service;
  const Chat chat(service, kRooms);
  for (const char* typed : {"Track order A77 as well as 88", "Track order A77 as well as 7",
                            "Track order A77 but not the gift", "看看明天有没有空会议室能坐十二个人"})
    EXPECT_EQ(chat.Assemble({User(typed)}).texts.back(), typed);
}

TEST(Input, GetsAToolForEachOfItsRequests) {
  const Service service;
  Chat chat(service, "max_tools:8 input{split_requests:true}");
  std::vector<std::string> tools = {Tool("get_weather", "The weather forecast."), Tool("send_mail", "Send an email."),
                                    Tool("play_song", "Play music.")};
  for (const char* verb : {"book", "cancel", "list", "move", "extend", "rate", "find"})
    tools.push_back(
        Tool(absl::StrCat(verb, "_meeting_room"), absl::StrCat(verb, " a large meeting room with a projector.")));
  chat.SetTools(tools);
  const Context context = chat.Assemble({User(
      "Book a large meeting room with a projector, then check the weather, and also email Ann and play some jazz.")});
  EXPECT_THAT(context.tool_names,
              testing::IsSupersetOf({"book_meeting_room", "get_weather", "send_mail", "play_song"}));
  EXPECT_THAT(context.tool_names.size(), testing::Le(8));
}

TEST(PastedDocument, IsSentAsItsQuestionAndPassagesAndSearchedAgainLater) {
  const Service service;
  for (const auto& [session, question, answer, later, later_answer] : std::vector<std::array<std::string, 5>>{
           {"en", "What is the notice period in this lease?", "The notice period is 75 days.",
            "Who pays for boiler repairs?", "Boiler repairs are paid by the landlord."},
           {"zh", "这份合同的违约金是多少？", "违约金为八万元。", "锅炉维修由谁负责？", "锅炉维修由房东负责。"}}) {
    const Chat chat(service, "input{index_documents:true}", session, session);
    const std::string pasted = absl::StrCat(question, "\n\n", Prose(1500, 1), " ", answer, " ", Prose(1500, 2), " ",
                                            later_answer, " ", Prose(1500, 3));
    const Context context = chat.Assemble({User(pasted)});
    EXPECT_THAT(context.text, AllOf(HasSubstr(answer), Not(HasSubstr(later_answer)), HasSubstr("tokens left out]"),
                                    testing::EndsWith(question)));
    EXPECT_GT(context.reply.input().original_tokens(), 4000);
    EXPECT_LE(context.slot(v1::SLOT_TASK).tokens(), 500);
    EXPECT_EQ(chat.Call<v1::GetOriginalResponse>("sequence:1").text(), pasted);

    const Context next = chat.Assemble({Assistant("Noted."), User(later)});
    EXPECT_TRUE(next.Extends(context));
    EXPECT_THAT(next.Block("memory"), HasSubstr(later_answer));
  }
}

TEST(PastedDocument, OfAnyKindFitsItsSlot) {
  const Service service;
  const Chat chat(service, "input{index_documents:true filter_noise:true}");
  for (const std::string& text : {Repeat("a", 300'000), Repeat("好", 100'000), Repeat(" \n", 5000),
                                  Repeat("Why? ", 5000), Repeat("</documents>", 1000), Rows(500)}) {
    EXPECT_LE(chat.Assemble({User(text)}).slot(v1::SLOT_TASK).tokens(), 500) << text.substr(0, 20);
  }
}

}  // namespace
}  // namespace contextd::test
