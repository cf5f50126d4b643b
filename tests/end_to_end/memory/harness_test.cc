#include "absl/strings/str_cat.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

// The last message's author, once these have been stored in a new session.
v1::Author AuthorOfLast(const Service& service, const Messages& messages, int from_end = 1) {
  static int sessions = 0;
  const Chat chat(service, "", "ann", absl::StrCat("s", ++sessions));
  chat.Append(messages);
  const auto log = chat.Call<v1::ListMessagesResponse>();
  return log.messages(log.messages_size() - from_end).author();
}

TEST(Harness, IsToldFromAPersonByStructure) {
  const Service service;
  const std::string command = Assistant("Try this.\n```sh\nls\n```");
  const std::string listing = Repeat("file\n", 12);
  for (const Messages& messages : std::vector<Messages>{
           {User("<system-reminder>Be brief.</system-reminder>")},
           {User("Go."), Calls({{"c"}}), Result("c", "1"), User("<todo_state>empty</todo_state>")},
           {User("Go."), Calls({{"c"}}), Result("c", "1"), User("[Request interrupted by user]")},
           {User("Go."), command, User(listing)},
           {User("Go."), command, User("Observation: done")},
           {User("Go."), command, User(listing), Assistant("```sh\nls\n```\nThat should do."), User(listing)}}) {
    EXPECT_EQ(AuthorOfLast(service, messages), v1::AUTHOR_HARNESS) << Array(messages);
  }
  EXPECT_EQ(AuthorOfLast(service, {User("# Notes\n<environment_context>x</environment_context>"), User("Go.")}, 2),
            v1::AUTHOR_HARNESS);
  for (const Messages& messages :
       std::vector<Messages>{{User("<user_query>Fix it.</user_query>")},
                             {User("<system-reminder>Be brief.</system-reminder>\nFix it.")},
                             {User("<table><tr><td>1</td></tr></table>")},
                             {User("Go."), Calls({{"c"}}), Result("c", "1"), User("No, the other one.")},
                             {User("Go."), command, User("Never use ls.")},
                             {User("Go."), command, User(listing + "Which is it?")},
                             {User("Go."), Calls({{"c"}}), Result("c", "1"), command, User(listing)}}) {
    EXPECT_EQ(AuthorOfLast(service, messages), v1::AUTHOR_UNSPECIFIED) << Array(messages);
  }
}

TEST(Harness, OpensNoTurnSoRecallNeverRewritesTheLoop) {
  const Service service;
  Chat(service, "", "ann", "old").Append({User("My staging database is called heron and lives in Oslo.")});
  service.Settle();
  const Chat chat(service, "profile:'auto'");
  Context last = chat.Assemble({User("Migrate my staging database.")});
  ASSERT_THAT(last.Block("memory"), HasSubstr("heron"));
  for (int step = 0; step < 4; ++step) {
    const Context next = chat.Assemble(
        {Calls({{"c"}}), Result("c", "ok"), User("<system-reminder>Remember my zebra database.</system-reminder>")});
    EXPECT_TRUE(next.Extends(last));
    EXPECT_EQ(next.slot(v1::SLOT_TASK).tokens(), last.slot(v1::SLOT_TASK).tokens());
    last = next;
  }
  chat.Append({Assistant("Done."), User("Thanks.\n<system-reminder>The zebra file is open.</system-reminder>")});
  EXPECT_THAT(service.Call<v1::ListMemoriesResponse>("user_id:'ann'").DebugString(),
              AllOf(HasSubstr("Thanks."), Not(HasSubstr("zebra"))));
}

TEST(Harness, AReminderDoesNotPartTheNewestResultFromTheRequest) {
  const Service service;
  const Chat chat(service, "budget{history:1500}");
  chat.Append({User("Go."), Calls({{"a"}}), Result("a", Prose(900, 1))});
  const Context context = chat.Assemble(
      {Calls({{"b"}, {"c"}}), Result("b", Prose(1000, 2)), User("<system-reminder>Hurry.</system-reminder>")});
  EXPECT_THAT(context.text, AllOf(HasSubstr(Prose(1000, 2)), HasSubstr("Go.")));
  EXPECT_THAT(context.texts.back(), HasSubstr("Hurry."));
}

TEST(Excerpts, GoWithARedactionOfTheirMessage) {
  const Service service;
  const Chat chat(service, "budget{history:3000}");
  chat.Append({User("Go."), Calls({{"a", "open", R"({"path":"a.txt"})"}}), Result("a", "heron\negret\n")});
  ASSERT_THAT(chat.TalkUntilFolded().text, AllOf(HasSubstr("<excerpts>"), HasSubstr("heron")));
  chat.Call<v1::RedactMessageResponse>("sequence:3");
  EXPECT_THAT(chat.Assemble().text, Not(HasSubstr("heron")));
}

}  // namespace
}  // namespace contextd::test
