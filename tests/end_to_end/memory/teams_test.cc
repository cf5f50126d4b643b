#include "tests/support/chat.h"

namespace contextd::test {
namespace {

std::string Plan(int step) {
  return absl::StrCat(
      "plan{goal:'Move the shop' steps{text:'Pick a host'} steps{text:'迁移数据库'} steps{text:'Switch DNS'} "
      "current_step:",
      step, "}");
}

TEST(Plan, ShowsItselfTheConclusionsAndOnlyTheCurrentStepsTurns) {
  Service service;
  const Chat chat(service);
  chat.Call<v1::FoldSessionResponse>(Plan(1));
  EXPECT_THAT(chat.Assemble({User("Compare the hosts for me.")}).Block("plan"),
              HasSubstr("1. (current step) Pick a host"));
  chat.Append({Assistant("Let me think about the options for a while."), User("Never use a host outside Europe."),
               Assistant("OK."), User("Good."), Assistant("OK."), User("It is a rainy sort of week here."),
               Assistant("Oh."), User("Which wins?"), Assistant("Nordhost wins at 40 euros.")});
  EXPECT_EQ(chat.Call<v1::FoldSessionResponse>(Plan(2)).last_sequence(), 10);
  service.Restart();

  const Context context = chat.Assemble({User("Compare the hosts' database tools for me.")});
  EXPECT_THAT(context.reply.epoch_causes(), Contains(v1::EPOCH_CAUSE_PLAN_CHANGED));
  EXPECT_THAT(
      context.Block("plan"),
      HasSubstr("Pick a host\nThe assistant's last reply: Nordhost wins at 40 euros.\n2. (current step) 迁移数据库"));
  EXPECT_THAT(context.text, AllOf(HasSubstr("outside Europe"), Not(HasSubstr("rainy")), Not(HasSubstr("think about"))));

  // Saying it again, as a retry would, folds nothing.
  chat.Append({Assistant("已迁移 312 张表。")});
  EXPECT_EQ(chat.Call<v1::FoldSessionResponse>(Plan(2)).last_sequence(), 0);
  EXPECT_TRUE(chat.Assemble({User("Good")}).Extends(context));
  EXPECT_THAT(chat.TalkUntilFolded(2).Block("plan"), HasSubstr("Nordhost"));
  EXPECT_EQ(chat.Call<v1::GetSessionResponse>().plan().current_step(), 2);
  chat.Call<v1::FoldSessionResponse>("plan{}");
  EXPECT_EQ(chat.Assemble().Block("plan"), "");
}

TEST(Plan, RollsBackAndIsRedactedWithTheLog) {
  const Service service;
  const Chat chat(service);
  chat.Call<v1::FoldSessionResponse>(Plan(1));
  chat.Append({User("Go"), Assistant("The locker is number 4417.")});
  chat.Call<v1::FoldSessionResponse>(Plan(2));
  EXPECT_THAT(chat.Assemble({User("Next")}).text, HasSubstr("4417"));
  chat.Call<v1::RedactMessageResponse>("sequence:2");
  EXPECT_THAT(chat.Assemble().text, Not(HasSubstr("4417")));
  EXPECT_THAT(chat.Assemble({}, "turn{rewind_to:1}").Block("plan"), HasSubstr("1. (current step)"));
  EXPECT_THAT(chat.Try<v1::FoldSessionResponse>(Plan(4)), IsInvalid("plan.current_step"));
}

TEST(Handoff, StartsAnotherAgentWithWhatMattersInFiveHundredTokens) {
  const Service service;
  for (const auto& [user, opening, request, kept] :
       std::vector<std::tuple<std::string, std::string, std::string, Messages>>{
           {"en",
            "My order id is A-88213. Never phone me. We decided to go with store credit. Remind me to return the box.",
            "The courier broke my gate.",
            {"A-88213", "Never phone me", "store credit", "return the box"}},
           {"zh",
            "我的订单号是T20458817。千万别给我打电话。决定改成退余额。提醒我寄回包装。",
            "快递员撞坏了大门。",
            {"T20458817", "别给我打电话", "退余额", "寄回包装"}}}) {
    const Chat first(service, "", user, "triage");
    first.Assemble({User(opening)});
    first.TalkUntilFolded();
    const Context before = first.Assemble({Calls({{"c"}}), Result("c", Rows(60)), Assistant("Found."), User(request)});
    const v1::Handoff handoff = first.Call<v1::GetSessionResponse>("with_handoff:true").handoff();
    EXPECT_EQ(handoff.summary().goal(), absl::StrCat(opening, " … ", request));
    EXPECT_EQ(first.Assemble().reply.request_json(), before.reply.request_json());

    const Chat second(service, "system:'You handle claims.'", user, "claims");
    const std::string start = "handoff{" + handoff.DebugString() + "}";
    second.Call<v1::FoldSessionResponse>(start);
    const Context context = second.Assemble({}, "task:'Take over.' recall:RECALL_MODE_NEVER memory_namespace:'claims'");
    EXPECT_EQ(context.reply.summary_tokens(), handoff.tokens());
    EXPECT_LE(handoff.tokens(), 500);
    for (const std::string& text : kept) EXPECT_THAT(context.Block("summary"), HasSubstr(text));
    EXPECT_THAT(second.TalkUntilFolded().Block("summary"), AllOf(HasSubstr(kept[0]), HasSubstr(kept[1])));
    EXPECT_THAT(second.Try<v1::FoldSessionResponse>(start),
                FailsWith(absl::StatusCode::kFailedPrecondition, "has messages"));
    EXPECT_LE(first.Call<v1::GetSessionResponse>("handoff_tokens:60").handoff().tokens(), 60);
  }
  EXPECT_EQ(service.Metric("contextd_handoffs_total"), 4);
}

TEST(Handoff, ShowsItsFieldsOnceTheyAreEdited) {
  const Service service;
  const Chat first(service);
  first.Append({User("Refund my kettle."), Assistant("OK."), User("Never phone me.")});
  v1::Handoff handoff = first.Call<v1::GetSessionResponse>("with_handoff:true").handoff();
  handoff.mutable_summary()->set_goal("Replace the toaster.");
  const Chat second(service, "", "ann", "second");
  second.Call<v1::FoldSessionResponse>("handoff{" + handoff.DebugString() + "}");
  EXPECT_THAT(
      second.Assemble({User("Go.")}).Block("summary"),
      AllOf(HasSubstr("Goal: Replace the toaster."), HasSubstr("Rule: Never phone me."), Not(HasSubstr("kettle"))));
}

TEST(Handoff, OrAPlanKeepsItsSessionOutOfTheAnswerCache) {
  const Service service;
  for (const std::string& start : {Plan(1), std::string("handoff{entities{key:'tier' value:'gold'}}")}) {
    const Chat chat(service, "answer_cache{enabled:true share_between_users:true}", "ann", start.substr(0, 4));
    chat.Call<v1::FoldSessionResponse>(start);
    EXPECT_EQ(chat.Assemble({User("What is the refund window?")}).reply.answer_cache(),
              v1::ANSWER_CACHE_RESULT_INELIGIBLE);
  }
}

TEST(Background, IsStoredOnceAndComesBeforeEachAgentsOwnPrompt) {
  const Service service;
  const auto put = [&](const std::string& id, const std::string& agent) {
    return service.Try<v1::PutAgentResponse>("agent_id:'" + id + "' agent{" + agent + "}");
  };
  EXPECT_THAT(put("sales", "background_agent_id:'firm'"),
              FailsWith(absl::StatusCode::kNotFound, "agent.background_agent_id"));
  ASSERT_TRUE(put("firm", "background:'We sell tents.'").ok());
  ASSERT_TRUE(put("sales", "background_agent_id:'firm' system:'Sell.'").ok());
  EXPECT_THAT(put("intern", "background_agent_id:'sales'"), IsInvalid("no background of its own"));
  const Chat sales(service, "", "ann", "a");
  const Chat care(service, "background_agent_id:'firm' system:'Mend.'", "ann", "b");
  EXPECT_EQ(sales.Assemble({User("Hi")}, "agent_id:'sales'").texts[0], "We sell tents.\n\nSell.");
  EXPECT_EQ(care.Assemble({User("Hi")}).texts[0], "We sell tents.\n\nMend.");

  ASSERT_TRUE(put("firm", "background:'我们卖帐篷。'").ok());
  const Context changed = sales.Assemble({}, "agent_id:'sales'");
  EXPECT_EQ(changed.texts[0], "我们卖帐篷。\n\nSell.");
  EXPECT_THAT(changed.reply.epoch_causes(), ElementsAre(v1::EPOCH_CAUSE_AGENT_CHANGED));
  const auto in_use = FailsWith(absl::StatusCode::kFailedPrecondition, "\"sales\" takes its background");
  EXPECT_THAT(service.Try<v1::DeleteAgentResponse>("agent_id:'firm'"), in_use);
  EXPECT_THAT(put("firm", "system:'No more.'"), in_use);
}

}  // namespace
}  // namespace contextd::test
