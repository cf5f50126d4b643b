// Erasing a user, and moving users and stores as JSON Lines.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "contextd/v1/knowledge.pb.h"
#include "tests/support/await.h"
#include "tests/support/memories.h"

namespace contextd::test {
namespace {

// Leaves `mark` in messages, summaries, memories, the frame and request ids. Returns the last request.
Context Live(const Service& service, const std::string& user, const std::string& mark) {
  Mind(service, user).Put("The cat is called " + mark, "key:'cat' metadata{key:'a' value:'b'}");
  const Chat chat(service, "budget{history:600}", user);
  chat.Append({System("Be kind."), User(std::string("Never forget \0 ", 15) + mark), Calls({{"c"}}),
               R"({"content":"7300000000000000123","role":"tool","tool_call_id":"c","extra":null})"},
              "turn{request_id:" + Literal(mark) + "}");
  chat.TalkUntilFolded(2);
  return chat.Assemble({User("What is the cat called?")},
                       "session_context:" + Literal(mark) + " task:" + Literal(mark));
}

TEST(EraseUser, RemovesAllOfOneUserNothingOfAnotherAndLeavesNoBytes) {
  const Service service;
  const Context last = Live(service, "erased-ann", "Zanzibar");
  const Context other = Live(service, "erased-ann2", "Kilimanjaro");
  service.Settle();
  const Mind ann(service, "erased-ann");
  const Chat chat(service, "", "erased-ann");
  const int64_t memories = std::ssize(ann.List());
  const int summaries = chat.Call<v1::GetSessionResponse>().summaries_size();
  ASSERT_TRUE(service.data().Holds("Zanzibar"));

  EXPECT_EQ(ann.Call<v1::EraseUserResponse>("wait_for_purge:true").ShortDebugString(),
            absl::StrCat("sessions: 1 messages: ", last.reply.last_sequence(), " summaries: ", summaries,
                         " memories: ", memories, " vectors: ", memories));
  EXPECT_FALSE(service.data().Holds("Zanzibar"));
  EXPECT_THAT(ann.Search("cat"), IsEmpty());
  EXPECT_THAT(chat.Assemble({User("What is the cat called?")}).texts, ElementsAre("What is the cat called?"));
  EXPECT_EQ(Chat(service, "budget{history:600}", "erased-ann2").Assemble().reply.request_json(),
            other.reply.request_json());
  EXPECT_EQ(Mind(service, "nobody").Call<v1::EraseUserResponse>().ShortDebugString(), "");
}

TEST(EraseUser, DoesNotStopAfterAPage) {
  const Service service({"--embedder_dir=none"});
  const Mind ann(service);
  for (int i = 0; i < 1234; ++i) ann.Put(absl::StrCat("fact ", i));
  EXPECT_EQ(ann.List().size(), 1234);
  EXPECT_EQ(ann.Call<v1::EraseUserResponse>().memories(), 1234);
  EXPECT_THAT(ann.List(), IsEmpty());
}

TEST(EraseUser, APurgeThatIsOwedSurvivesACrash) {
  Service service;
  Live(service, "ann", "Zanzibar");
  Mind(service).Call<v1::EraseUserResponse>();
  service.Stop(SIGKILL);
  ASSERT_TRUE(service.data().Holds("Zanzibar"));
  service.Restart();
  Await([&] { return absl::StrContains(service.process().err(), R"("event":"purged")"); });
  EXPECT_FALSE(service.data().Holds("Zanzibar"));
}

std::string In(const Service& service) { return "--data_dir=" + service.data().path(); }

TEST(Archive, AWholeStoreRoundTripsToTheSameRequests) {
  const Service from;
  const Context sent = Live(from, "安", "Zanzibar");
  from.Call<v1::PutAgentResponse>("agent_id:'help' agent{retrieval{collections:'faq'}}");
  from.Call<v1::PutDocumentResponse>("document{collection:'faq' document_id:'d' text:'Refunds take five days.'}");
  const TempFolder folder;
  const std::string file = folder.path() + "/all.jsonl";
  ASSERT_EQ(RunContextd({"export", file, In(from)}).code, 0);

  const Service to;
  ASSERT_EQ(RunContextd({"import", file, In(to)}).code, 0);
  const Chat moved(to, "budget{history:600}", "安");
  EXPECT_EQ(moved.Assemble().reply.request_json(), sent.reply.request_json());
  EXPECT_EQ(moved.Log(), Chat(from, "", "安").Log());
  EXPECT_THAT(Mind(to, "bob").Ask("How long do refunds take?", "agent_id:'help'").text, HasSubstr("five days"));
  to.Settle();
  EXPECT_EQ(Mind(to, "安").Search("name of my kitten", "filter{key:'cat'}").at(0), "The cat is called Zanzibar");
  EXPECT_THAT(RunContextd({"import", file, In(to)}).err, HasSubstr("already has agent_id \"help\""));
}

TEST(Archive, OneUserMovesAloneEvenAsWindowsSavesTheFile) {
  const Service from;
  Live(from, "ann", "Zanzibar");
  Live(from, "bob", "Kilimanjaro");
  const std::string lines = RunContextd({"export", "--user=ann", In(from)}).out;
  EXPECT_THAT(lines, AllOf(HasSubstr("Zanzibar"), Not(HasSubstr("Kilimanjaro"))));
  const TempFolder folder;
  const Service to;
  const std::string saved = "\xEF\xBB\xBF" + absl::StrReplaceAll(lines, {{"\n", "\r\n\r\n"}});
  ASSERT_EQ(RunContextd({"import", folder.Write("安.jsonl", saved), In(to)}).code, 0);
  EXPECT_EQ(Mind(to).List(), Mind(from).List());
  EXPECT_THAT(RunContextd({"export", "--user=nobody", In(from)}).err, HasSubstr("no user \"nobody\""));
}

TEST(Archive, ADamagedFileImportsNothing) {
  const Service from;
  Live(from, "ann", "Zanzibar");
  const std::string lines = RunContextd({"export", In(from)}).out;
  const size_t count = lines.rfind("{\"rows\"");
  const size_t last_row = lines.rfind('\n', count - 2) + 1;
  const TempFolder folder;
  const Service to;
  for (const auto& [bytes, error] :
       std::map<std::string, std::string>{{lines.substr(0, count), "ends early"},
                                          {lines.substr(0, last_row) + lines.substr(count), "rows were exported"},
                                          {lines.substr(0, count - 20), "not valid JSON"},
                                          {User("Hello"), "not a file from `contextd export`"},
                                          {R"({"contextd_export":999})", "newer contextd"}}) {
    const Outcome outcome = RunContextd({"import", folder.Write("bad.jsonl", bytes), In(to)});
    EXPECT_EQ(outcome.code, 1);
    EXPECT_THAT(outcome.err, HasSubstr(error));
  }
  EXPECT_THAT(Chat(to).Log(), IsEmpty());
}

}  // namespace
}  // namespace contextd::test
