// The long-term tier through AssembleContext, with the real embedding model.

#include "absl/strings/str_cat.h"
#include "retrieval/text/terms.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

// Everyday facts, so that a recall has something to be chosen from.
void TellLifeStory(const Service& service) {
  int session = 0;
  for (const char* fact :
       {"I drive a blue Volvo estate.", "My sister Ines teaches violin in Porto.", "I run on the towpath every Sunday.",
        "Our office moved to the fourth floor.", "I am learning to bake sourdough.",
        "My laptop battery barely lasts an hour.", "我们的订单库部署在杭州机房。", "我女儿每周六上游泳课。"}) {
    Chat(service, "", "ann", absl::StrCat("story ", ++session)).Append({User(fact)});
  }
}

Context Ask(const Service& service, const std::string& question, const std::string& fields = "") {
  return Chat(service, "", "ann", "asking").Assemble({User(question)}, "preview:true " + fields);
}

TEST(Recall, FindsAFactAfterARestartByAParaphraseThatSharesNoKeyword) {
  const std::string fact = "I am allergic to peanuts and cashews.";
  const std::string question = "Which foods give me a bad reaction?";
  ASSERT_EQ(Shared(Distinct(Terms(fact)), Distinct(Terms(question))), 0);
  Service service;
  ASSERT_EQ(service.Metric("contextd_embedder_loaded"), 1);
  TellLifeStory(service);
  Chat(service).Append({User(fact)}, "turn{time{seconds:1700000000}}");
  service.Restart();
  service.Settle();
  const Context context = Ask(service, question);
  EXPECT_THAT(context.Block("memory"), HasSubstr("[2023-11-14]\nuser: " + fact));
  EXPECT_EQ(context.reply.gate(), v1::GATE_DECISION_OPEN_EVIDENCE);
}

TEST(Recall, FindsChineseAndEnglishByKeywordAtOnce) {
  const Service service;
  TellLifeStory(service);
  EXPECT_THAT(Ask(service, "订单库在哪").Block("memory"), HasSubstr("杭州机房"));
  EXPECT_THAT(Ask(service, "Where does Ines teach?").Block("memory"), HasSubstr("Porto"));
}

TEST(Recall, NeverRepeatsWhatTheWindowHolds) {
  const Service service;
  const Chat chat(service);
  chat.Append({User("I drive a blue Volvo estate."), Assistant("Noted.")});
  EXPECT_THAT(chat.Assemble({User("What do I drive?")}, "preview:true").Block("memory"), IsEmpty());
  chat.Call<v1::FoldSessionResponse>("summary{goal:'Chat'}");
  EXPECT_THAT(chat.Assemble({User("What do I drive?")}).Block("memory"), HasSubstr("blue Volvo"));
}

TEST(Gate, SaysWhyItOpenedOrNot) {
  const Service service;
  TellLifeStory(service);
  service.Settle();
  for (const auto& [request, decision] : std::map<std::string, v1::GateDecision>{
           {"Do you remember my car?", v1::GATE_DECISION_OPEN_CUE},
           {"我之前说过女儿上什么课？", v1::GATE_DECISION_OPEN_CUE},
           {"Who teaches violin?", v1::GATE_DECISION_OPEN_EVIDENCE},
           {"Thanks, bye!", v1::GATE_DECISION_CLOSED_SMALL_TALK},
           {"好的，谢谢", v1::GATE_DECISION_CLOSED_SMALL_TALK},
           {"When did the Ottoman Empire end?", v1::GATE_DECISION_CLOSED_NO_EVIDENCE},
           {"光合作用的原理是什么？", v1::GATE_DECISION_CLOSED_NO_EVIDENCE}}) {
    const Context context = Ask(service, request);
    EXPECT_EQ(context.reply.gate(), decision) << request;
    EXPECT_EQ(context.Block("memory").empty(), absl::StrContains(v1::GateDecision_Name(decision), "CLOSED")) << request;
  }
  EXPECT_THAT(Ask(service, "Thanks!", "recall:RECALL_MODE_ALWAYS").Block("memory"), Not(IsEmpty()));
  EXPECT_EQ(Ask(service, "Who teaches violin?", "recall:RECALL_MODE_NEVER").reply.gate(),
            v1::GATE_DECISION_CLOSED_DISABLED);
}

TEST(Boundaries, ANamespaceKeepsOneUsersProjectsApart) {
  const Service service;
  const Chat work(service, "", "ann", "work");
  work.Append({User("The staging database is called Atlas.")}, "memory_namespace:'work'");
  const std::string question = "What is the staging database called?";
  EXPECT_THAT(Ask(service, question, "memory_namespace:'work'").text, HasSubstr("Atlas"));
  EXPECT_THAT(Ask(service, question, "memory_namespace:'home'").text, Not(HasSubstr("Atlas")));
  EXPECT_THAT(Ask(service, question).text, Not(HasSubstr("Atlas")));
  EXPECT_THAT(work.TryAppend({User("Hi")}, "memory_namespace:'home'"), IsInvalid("belongs to \"work\""));
}

TEST(Boundaries, ATurnMarkedNotToBeRememberedStaysInItsSessionWithItsReply) {
  const Service service;
  const Chat chat(service, "history{retention:RETENTION_SEGMENTED max_summaries:1}");
  chat.Assemble({User("We decided on a surprise party in Lisbon.")}, "turn{do_not_remember:true}");
  chat.Append({Assistant("Lisbon suits a party.")});
  EXPECT_THAT(chat.Assemble({User("The office party is in Ghent.")}).text, HasSubstr("Lisbon"));
  for (int fold = 0; fold < 2; ++fold) {
    chat.Append({User("More."), Assistant("Yes.")});
    chat.Call<v1::FoldSessionResponse>();
  }
  EXPECT_THAT(Ask(service, "Where is the party?").text, AllOf(HasSubstr("Ghent"), Not(HasSubstr("Lisbon"))));
}

}  // namespace
}  // namespace contextd::test
