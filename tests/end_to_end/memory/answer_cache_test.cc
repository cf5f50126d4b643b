#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "contextd/v1/knowledge.pb.h"
#include "tests/support/memories.h"

namespace contextd::test {
namespace {

constexpr const char* kQuestion = "What is the refund window for boots?";
constexpr const char* kKeep = "turn{cache_answer:true}";

class AnswerCache : public ::testing::Test {
 protected:
  Chat NewChat(const std::string& user = "ann") {
    Chat chat(service_, "system:'Shop one.' budget{retrieved:0} answer_cache{enabled:true}", user,
              absl::StrCat(++sessions_));
    Merge(agent_, *chat.base.mutable_agent());
    return chat;
  }

  Chat Answer(const std::string& question, const std::string& fields = "") {
    Chat chat = NewChat();
    chat.Assemble({User(question)}, fields);
    chat.Append({Assistant("Sixty days.")}, kKeep);
    return chat;
  }

  bool Hits(const std::string& question, const std::string& fields = "", const std::string& user = "ann") {
    return NewChat(user).Assemble({User(question)}, "preview:true " + fields).reply.has_cached_answer();
  }

  Service service_;
  std::string agent_;
  int sessions_ = 0;
};

TEST_F(AnswerCache, AHitIsNotRepeatedForAnotherAgentModelOrTask) {
  Answer(kQuestion);
  for (const char* change :
       {"model:'gpt-4.1'", "task:'In French.'", "agent{system:'Translate.'}", "session_context:'VIP'"}) {
    const Chat chat = NewChat();
    ASSERT_TRUE(chat.Assemble({User(kQuestion)}).reply.has_cached_answer());
    const Context next = chat.Assemble({}, change);
    EXPECT_FALSE(next.reply.has_cached_answer()) << change;
    EXPECT_THAT(next.text, HasSubstr("Sixty days."));
  }
}

TEST_F(AnswerCache, NeverKeepsAReplyThatFollowedAToolWhichMayHaveActed) {
  for (const std::string tool : {"pay_bill", "frobnicate", "get_or_create_cart", "check_in", "get_bill"}) {
    const Chat chat = NewChat();
    chat.Assemble({User(kQuestion)});
    chat.Assemble({Calls({{"c", tool}}), Result("c", "ok")});
    chat.Append({Assistant("Done.")}, kKeep);
    EXPECT_EQ(Hits(kQuestion), tool == "get_bill") << tool;
  }
}

TEST_F(AnswerCache, TheAgentFileOutranksAToolsHintAndThatItsName) {
  const auto keeps = [&](const std::string& tool, const std::string& hint, const std::string& options) {
    agent_ = absl::StrCat(R"(tools_json:'[{"name":")", tool, R"(","inputSchema":{},"annotations":{"readOnlyHint":)",
                          hint, "}}]' tool_options{key:'", tool, "' value{", options, "}}");
    const Chat chat = NewChat();
    chat.Assemble({User(kQuestion)});
    chat.Assemble({Calls({{"c", tool}}), Result("c", "ok")});
    chat.Append({Assistant("Done.")}, kKeep);
    return Hits(kQuestion);
  };
  EXPECT_TRUE(keeps("weather", "true", ""));
  EXPECT_FALSE(keeps("get_ticket", "false", ""));
  EXPECT_FALSE(keeps("weather", "true", "read_only:false"));
  EXPECT_TRUE(keeps("weather", "false", "read_only:true"));
}

TEST_F(AnswerCache, ServesAMarkedReplyAgainLogsItAndRepeatsItForARetry) {
  const Chat unmarked = NewChat();
  unmarked.Assemble({User(kQuestion)});
  unmarked.Append({Assistant("Unsure.")});
  Answer(kQuestion);
  service_.Restart();

  const Chat chat = NewChat();
  const Context served = chat.Assemble({User("what's the refund window for boots")}, "turn{request_id:'r'}");
  EXPECT_EQ(served.reply.cached_answer().text(), "Sixty days.");
  const Context retried = chat.Assemble({User("what's the refund window for boots")}, "turn{request_id:'r'}");
  EXPECT_EQ(retried.reply.cached_answer().text(), "Sixty days.");
  EXPECT_EQ(retried.reply.request_json(), served.reply.request_json());
  EXPECT_EQ(retried.reply.last_sequence(), 2);
  EXPECT_EQ(chat.Log().back(), Assistant("Sixty days."));
  EXPECT_TRUE(chat.Assemble({User("Thanks")}).Extends(served));
  EXPECT_EQ(service_.Metric(R"(contextd_answer_cache_lookups_total{agent="inline",result="hit")"), 1);

  EXPECT_FALSE(chat.Assemble({}, "turn{rewind_to:1}").reply.has_cached_answer());  // Regenerating asks the model.
}

TEST_F(AnswerCache, MissesTheOppositeQuestion) {
  Answer("how do I enable backups");
  Answer("怎么开启备份");
  EXPECT_TRUE(Hits("How to enable backups?"));
  EXPECT_TRUE(Hits("如何开启备份？"));
  EXPECT_FALSE(Hits("how do I disable backups"));
  EXPECT_FALSE(Hits("怎么关闭备份"));
}

TEST_F(AnswerCache, IsKeyedByAllThatTheAnswerCouldDependOn) {
  Answer(kQuestion, "turn_context:'10:00'");
  EXPECT_TRUE(Hits(kQuestion, "turn_context:'11:00'"));
  EXPECT_FALSE(Hits(kQuestion, "", "bob"));
  for (const char* other :
       {"agent{system:'Shop two.'}", "model:'gpt-5'", "documents{text:'Ten days.'}", "task:'In French.'",
        "session_context:'Gold.'", "allowed_tools{}", "memory_namespace:'work'",
        R"(agent{tools_json:'[{"name":"f"}]'})", R"(params_json:'{"response_format":{"type":"json_object"}}')"}) {
    EXPECT_FALSE(Hits(kQuestion, other)) << other;
  }
  EXPECT_FALSE(
      NewChat().Assemble({System("Shop two."), User(kQuestion)}, "turn{whole_history:true}").reply.has_cached_answer());
}

TEST_F(AnswerCache, NeverServesAQuestionThatLeansOnEarlierTurns) {
  const auto later = [&](const std::string& before, const std::string& question) {
    return NewChat().Assemble({User(before), Assistant("Noted."), User(question)}).reply.answer_cache();
  };
  for (const char* question :
       {"How much does it weigh when packed?", "What is the price?", "这个帐篷有多少种颜色", "yes"}) {
    Answer(question);
    EXPECT_EQ(later("Show me the tent.", question), v1::ANSWER_CACHE_RESULT_INELIGIBLE) << question;
  }
  Answer(kQuestion);
  EXPECT_EQ(later("Show me the tent.", kQuestion), v1::ANSWER_CACHE_RESULT_HIT);
  EXPECT_EQ(later("Always reply in French.", kQuestion), v1::ANSWER_CACHE_RESULT_INELIGIBLE);
}

TEST_F(AnswerCache, SharesOnlyWhatIsBuiltOnNothingPersonal) {
  agent_ = "answer_cache{share_between_users:true} budget{retrieved:500}";
  Answer(kQuestion);
  EXPECT_TRUE(Hits(kQuestion, "", "bob"));

  Mind(service_).Put("My locker number is 12.");
  Answer("What is my locker number?");
  const Chat looked_up = NewChat();
  looked_up.Assemble({User("Where is parcel 77?")}, "recall:RECALL_MODE_NEVER");
  looked_up.Assemble({Calls({{"c"}}), Result("c", "Oslo")});
  looked_up.Append({Assistant("In Oslo.")}, kKeep);
  for (const char* personal : {"What is my locker number?", "Where is parcel 77?"}) {
    EXPECT_TRUE(Hits(personal));
    EXPECT_FALSE(Hits(personal, "", "bob"));
  }
  EXPECT_EQ(Mind(service_).Call<v1::EraseUserResponse>().cached_answers(), 3);
  EXPECT_FALSE(Hits(kQuestion, "", "bob"));
}

TEST_F(AnswerCache, DropsAnAnswerWhenWhatItDrewOnChanges) {
  agent_ = "retrieval{collections:'help'} budget{retrieved:500}";
  const auto put = [&](const std::string& text) {
    service_.Call<v1::PutDocumentResponse>("document{collection:'help' document_id:'d' text:'" + text + "'}");
  };
  put("The refund window for boots is sixty days.");
  Mind(service_).Put("Oslo is my home city.", "key:'city'");
  Answer(kQuestion);
  Answer("What is my home city?");
  EXPECT_TRUE(Hits(kQuestion) && Hits("What is my home city?"));
  put("The refund window for boots is ten days.");
  EXPECT_FALSE(Hits(kQuestion));
  Mind(service_).Put("Bergen is my home city.", "key:'city'");
  EXPECT_FALSE(Hits("What is my home city?"));
}

TEST_F(AnswerCache, AnAnswerGoesWithItsReplyOrWhenCleared) {
  for (const std::function<void(const Chat&)>& remove : std::vector<std::function<void(const Chat&)>>{
           [](const Chat& chat) { chat.Append({}, "turn{rewind_to:1}"); },
           [](const Chat& chat) { chat.Call<v1::RedactMessageResponse>("sequence:1"); },
           [](const Chat& chat) { chat.Call<v1::DeleteSessionResponse>(); },
           [&](const Chat&) { EXPECT_EQ(service_.Call<v1::ClearAnswerCacheResponse>("").answers(), 1); }}) {
    const Chat chat = Answer(kQuestion);
    EXPECT_EQ(service_.Call<v1::ClearAnswerCacheResponse>("agent_id:'another'").answers(), 0);
    ASSERT_TRUE(Hits(kQuestion));
    remove(chat);
    EXPECT_FALSE(Hits(kQuestion));
  }
}

TEST_F(AnswerCache, DoesNotServeTheReplyThatTheSameCallRetracts) {
  EXPECT_FALSE(Answer(kQuestion).Assemble({User(kQuestion)}, "turn{rewind_to:0}").reply.has_cached_answer());
}

TEST_F(AnswerCache, IsBoundedInSizeAndTime) {
  agent_ = "answer_cache{max_answers:2}";
  for (const char* question : {"Price of item 1?", "Price of item 2?", "Price of item 3?"}) Answer(question);
  EXPECT_FALSE(Hits("Price of item 1?"));
  EXPECT_TRUE(Hits("Price of item 2?"));
  agent_ = "answer_cache{ttl_seconds:1}";
  Answer(kQuestion);
  absl::SleepFor(absl::Milliseconds(1100));
  EXPECT_FALSE(Hits(kQuestion));
}

}  // namespace
}  // namespace contextd::test
