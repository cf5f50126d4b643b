// The long-term tier through AssembleContext, with the real embedding model.

#include "absl/strings/str_cat.h"
#include "retrieval/text/terms.h"
#include "tests/support/memories.h"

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
  const Context context = Mind(service).Ask(question);
  EXPECT_THAT(context.Block("memory"), HasSubstr("[2023-11-14]\nuser: " + fact));
  EXPECT_EQ(context.reply.gate(), v1::GATE_DECISION_OPEN_EVIDENCE);
}

TEST(Recall, FindsChineseAndEnglishByKeywordAtOnce) {
  const Service service;
  TellLifeStory(service);
  EXPECT_THAT(Mind(service).Ask("订单库在哪").Block("memory"), HasSubstr("杭州机房"));
  EXPECT_THAT(Mind(service).Ask("Where does Ines teach?").Block("memory"), HasSubstr("Porto"));
}

TEST(Recall, NeverRepeatsWhatTheWindowHolds) {
  const Service service;
  const Chat chat(service);
  chat.Append({User("I keep a green parrot."), Assistant("OK."), User("Good."), Assistant("OK.")});
  chat.Append({User("I drive a blue Volvo estate."), Assistant("Noted."), User("It is raining."), Assistant("Oh.")});
  EXPECT_THAT(chat.Assemble({User("What do I drive?")}, "preview:true").Block("memory"), IsEmpty());
  chat.Call<v1::FoldSessionResponse>("summary{goal:'Chat'}");
  // The task stays quoted in the record.
  EXPECT_THAT(chat.Assemble({User("Do you remember my parrot?")}, "preview:true").Block("memory"),
              Not(HasSubstr("parrot")));
  EXPECT_THAT(chat.Assemble({User("What do I drive?")}).Block("memory"), HasSubstr("blue Volvo"));
}

TEST(Recall, DoesNotUndoAFoldUnlessAskedAboutThePast) {
  const Service service;
  const Chat chat(service);
  for (int i = 0; i < 30; ++i)
    chat.Append({User(absl::StrCat("Paint fence panel ", i, ".")), Assistant("The panel is painted.")});
  chat.Call<v1::FoldSessionResponse>("summary{goal:'Paint'}");
  const auto lines = [&](const std::string& request) {
    return std::ranges::count(chat.Assemble({User(request)}, "preview:true").Block("memory"), ':');
  };
  EXPECT_EQ(lines("Paint the next fence panel."), 2);
  EXPECT_GT(lines("Do you remember the fence panels?"), 12);
}

TEST(Recall, BringsAnAnswerThatCameTurnsAfterTheNameAndLeavesTheUnrelated) {
  const Service service;
  TellLifeStory(service);
  Chat(service).Append({User("推荐一家烤鸭店。"), Assistant("可以去四季民福。"), User("贵吗？"),
                        Assistant("人均一百五。"), User("号码给我。"), Assistant("010-65261369")});
  service.Settle();
  EXPECT_THAT(Mind(service).Ask("怎么联系四季民福？").Block("memory"),
              AllOf(HasSubstr("010-65261369"), Not(HasSubstr("游泳")), Not(HasSubstr("Volvo"))));
}

TEST(Recall, PrefersTheSpeakerAndThePeriodThatTheQuestionNames) {
  const Service service;
  const auto say = [&](const std::string& name, const std::string& text, int day_of_2024) {
    Chat(service, "", "ann", text)
        .Append({absl::StrCat(R"({"role":"user","name":")", name, R"(","content":")", text, "\"}")},
                absl::StrCat("turn{time{seconds:", 1'704'067'200 + ((day_of_2024 - 1) * 86'400), "}}"));
  };
  say("Mira", "I hiked in the Alps.", 70);
  say("Mira", "I hiked in the Andes.", 200);
  say("Tom", "Mira, I hiked in Wales.", 250);
  say("林", "我去了苏州。", 290);
  say("林", "我去了青岛。", 100);
  service.Settle();
  const auto best = [&](const std::string& question) {
    return Mind(service)
        .Ask(question, "agent{retrieval{max_memories:1}} turn{time{seconds:1729728000}}")
        .Block("memory");
  };  // Asked on 24 October 2024.
  EXPECT_THAT(best("Where did Mira hike last March?"), HasSubstr("[2024-03-10]\nMira: I hiked in the Alps."));
  EXPECT_THAT(best("Where did Mira hike in July?"), HasSubstr("Andes"));
  EXPECT_THAT(best("Where has Mira hiked?"), HasSubstr("\nMira: "));
  EXPECT_THAT(best("我上周去了哪里？"), HasSubstr("苏州"));
  EXPECT_THAT(best("What did we discuss in April?"), HasSubstr("青岛"));
}

TEST(Recall, AFollowUpLeansOnTheTurnBeforeItOrOnTheGoal) {
  const Service service;
  const Mind ann(service);
  for (const char* fact :
       {"Maria's sister lives in Turin.", "Olga's sister lives in Riga.", "Nina's sister lives in Cork."})
    ann.Put(fact);
  service.Settle();
  for (const auto& [name, city] : {std::pair("Maria", "Turin"), {"Olga", "Riga"}}) {
    const Chat chat(service, "retrieval{max_memories:1}", "ann", name);
    chat.Append({User(absl::StrCat("Help me write to ", name, ".")), Assistant("Done.")}, "turn{do_not_remember:true}");
    EXPECT_THAT(chat.Assemble({User("and her sister?")}, "preview:true").Block("memory"), HasSubstr(city));
    chat.Call<v1::FoldSessionResponse>();
    EXPECT_THAT(chat.Assemble({User("and her sister?")}, "preview:true").Block("memory"), HasSubstr(city));
  }
}

TEST(Gate, OpensForAProfileFieldThatTheRequestLacks) {
  const Service service;
  Mind(service).Put("Oslo", "kind:MEMORY_KIND_PROFILE key:'city'");
  Chat(service, "", "ann", "old").Append({User("My shoe size is 39.")});
  const Chat chat(service, "retrieval{profile_fields:['city','shoe_size','diet']}");
  const Context first = chat.Assemble({User("Hi")});
  EXPECT_EQ(first.reply.gate(), v1::GATE_DECISION_OPEN_PROFILE);
  EXPECT_THAT(first.Block("memory"), AllOf(HasSubstr("city: Oslo"), HasSubstr("shoe size is 39")));
  EXPECT_THAT(first.reply.missing_profile_fields(), ElementsAre("shoe_size", "diet"));

  // Here the block stays in the prefix, since taking it back would cost more cache than it holds.
  chat.Assemble({Calls({{"c"}}), Result("c", Prose(200))});
  const Context second = chat.Assemble({Assistant("Hello."), User("Thanks")});
  EXPECT_EQ(second.reply.gate(), v1::GATE_DECISION_CLOSED_SMALL_TALK);
  EXPECT_THAT(second.texts, Contains(HasSubstr("city: Oslo")).Times(1));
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
           {"Great, thanks. That will do.", v1::GATE_DECISION_CLOSED_SMALL_TALK},
           {"好的，谢谢", v1::GATE_DECISION_CLOSED_SMALL_TALK},
           {"When did the Ottoman Empire end?", v1::GATE_DECISION_CLOSED_NO_EVIDENCE},
           {"光合作用的原理是什么？", v1::GATE_DECISION_CLOSED_NO_EVIDENCE}}) {
    const Context context = Mind(service).Ask(request);
    EXPECT_EQ(context.reply.gate(), decision) << request;
    EXPECT_EQ(context.Block("memory").empty(), absl::StrContains(v1::GateDecision_Name(decision), "CLOSED")) << request;
  }
  EXPECT_THAT(Mind(service).Ask("Thanks!", "recall:RECALL_MODE_ALWAYS").Block("memory"), Not(IsEmpty()));
  EXPECT_EQ(Mind(service).Ask("Who teaches violin?", "recall:RECALL_MODE_NEVER").reply.gate(),
            v1::GATE_DECISION_CLOSED_DISABLED);
}

TEST(Boundaries, ANamespaceKeepsOneUsersProjectsApart) {
  const Service service;
  const Chat work(service, "", "ann", "work");
  work.Append({User("The staging database is called Atlas.")}, "memory_namespace:'work'");
  const std::string question = "What is the staging database called?";
  EXPECT_THAT(Mind(service).Ask(question, "memory_namespace:'work'").text, HasSubstr("Atlas"));
  EXPECT_THAT(Mind(service).Ask(question, "memory_namespace:'home'").text, Not(HasSubstr("Atlas")));
  EXPECT_THAT(Mind(service).Ask(question).text, Not(HasSubstr("Atlas")));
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
  EXPECT_THAT(Mind(service).Ask("Where is the party?").text, AllOf(HasSubstr("Ghent"), Not(HasSubstr("Lisbon"))));
}

}  // namespace
}  // namespace contextd::test
