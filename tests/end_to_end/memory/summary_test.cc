#include "absl/strings/str_cat.h"
#include "contextd/v1/memory.pb.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

v1::GetSessionResponse FoldAll(const Chat& chat) {
  chat.Call<v1::FoldSessionResponse>();
  return chat.Call<v1::GetSessionResponse>();
}

TEST(Summary, QuotesGoalConclusionsDecisionsAndTodosInEnglish) {
  const Service service;
  const Chat chat(service);
  chat.Append({User("I need to speed up the nightly export."),
               Assistant("The root cause is a missing index. Shall I add a partial one?"),
               User("No. Remind me to update the runbook."), Calls({{"a", "create_ticket", R"({"title":"Export"})"}}),
               Result("a", R"({"id":"T7"})"), Calls({{"b", "send_mail"}}), Result("b", "Error: no such address"),
               Assistant("Sure.")});
  const v1::GetSessionResponse session = FoldAll(chat);
  const v1::Summary& summary = session.summaries(0);
  EXPECT_EQ(summary.goal(), "I need to speed up the nightly export.");
  EXPECT_THAT(summary.conclusions(), ElementsAre("The root cause is a missing index."));
  EXPECT_THAT(summary.decisions(), ElementsAre("assistant: … Shall I add a partial one?\nuser: No. …",
                                               "create_ticket(title: Export) → {id: T7}"));
  EXPECT_THAT(summary.todos(),
              ElementsAre("Remind me to update the runbook.", "send_mail() → failed: Error: no such address"));
  EXPECT_EQ(session.entities(1).key() + session.entities(1).value(), "idT7");
}

TEST(Summary, QuotesGoalConclusionsDecisionsAndTodosInChinese) {
  const Service service;
  const Chat chat(service);
  chat.Append({User("帮我加快夜间导出任务。"), Assistant("原因是缺少索引。要加部分索引吗？"),
               User("行。别忘了更新运维手册。"), Assistant("好的。")});
  const v1::Summary summary = FoldAll(chat).summaries(0);
  EXPECT_EQ(summary.goal(), "帮我加快夜间导出任务。");
  EXPECT_THAT(summary.conclusions(), ElementsAre("原因是缺少索引。"));
  EXPECT_THAT(summary.decisions(), ElementsAre("assistant: … 要加部分索引吗？\nuser: 行。 …"));
  EXPECT_THAT(summary.todos(), ElementsAre("别忘了更新运维手册。"));
}

TEST(Summary, KeepsStandingRulesThroughThreeFolds) {
  const Service service;
  const Chat chat(service, "budget{history:600}");
  chat.Append(
      {User("Tidy the database."), Assistant("OK."), User("Never touch the billing table. 不要删除审计日志。")});
  EXPECT_THAT(chat.TalkUntilFolded(3).Block("summary"),
              HasSubstr("user: Never touch the billing table. 不要删除审计日志。"));
}

TEST(Summary, ACorrectionFollowsWhatItCorrects) {
  const Service service;
  const Chat chat(service, "budget{history:600}");
  chat.Append({User("My order id is 12345. 我的手机号是13800138000。")});
  EXPECT_THAT(chat.TalkUntilFolded(2).text, HasSubstr("My order id is 12345. 我的手机号是13800138000。"));
  chat.Append({User("Sorry, my order id is 67890. 我的手机号改成13900139000。")});
  const std::string text = chat.TalkUntilFolded(2).text;
  EXPECT_THAT(text.substr(text.rfind("13800138000")), HasSubstr("my order id is 67890. 我的手机号改成13900139000。"));
}

TEST(Summary, ALaterLineThatAmendsOnlyByItsMeaningIsKeptWithIt) {
  const Service service;
  const Chat chat(service, "budget{history:600}");
  chat.Append({User("Sort out my diary."), Assistant("OK."), User("Never phone me during the daytime.")});
  chat.TalkUntilFolded(2);
  chat.Append({User("Calls in the afternoon suit the new job.")});
  service.Settle();
  EXPECT_THAT(chat.TalkUntilFolded(4).Block("summary"), AllOf(HasSubstr("Never phone me"), HasSubstr("Calls in the")));
  EXPECT_THAT(chat.Call<v1::GetSessionResponse>().constraints(),
              ElementsAre("Never phone me during the daytime. … Calls in the afternoon suit the new job."));
}

TEST(Summary, KeepsAnOpenTodoAndShowsThatAnotherIsFinished) {
  const Service service;
  const Chat chat(service, "budget{history:800}");
  chat.Append({User("Remind me to renew the certificate. We still need to rotate the database password.")});
  chat.TalkUntilFolded(2);
  chat.Append({User("I have rotated the database password.")});
  EXPECT_THAT(chat.TalkUntilFolded(3).Block("summary"),
              AllOf(HasSubstr("Remind me to renew the certificate."), HasSubstr("I have rotated the database")));
}

TEST(Summary, KeepsEachSpeakersNameAndWhatTheCallerSaysIsAHarness) {
  const Service service;
  const Chat chat(service);
  chat.Append({User("Always use the todo tool.")}, "turn{author:AUTHOR_HARNESS}");
  chat.Append({R"({"role":"user","name":"Ines","content":"I'm allergic to peanuts."})",
               R"({"role":"user","name":"Tomás","content":"I'm allergic to sesame."})", Assistant("Noted.")});
  EXPECT_THAT(FoldAll(chat).constraints(), Not(Contains(HasSubstr("todo tool"))));
  EXPECT_THAT(chat.Assemble({User("Order.")}, "recall:RECALL_MODE_ALWAYS").text,
              AllOf(HasSubstr("user Ines: I'm allergic to peanuts.\nuser Tomás: I'm allergic to sesame."),
                    Not(HasSubstr("todo tool"))));
}

TEST(Summary, DatesAreTheUsersOwnInTheRecordAndInRecall) {
  const Service service;
  for (const auto& [zone, date] : std::map<std::string, std::string>{
           {"", "[2026-03-01]"}, {"Asia/Shanghai", "[2026-03-02]"}, {"+08:00", "[2026-03-02]"}}) {
    const Chat chat(service, "", "ann" + zone);
    const std::string turn = "turn{time{seconds:1772395200} time_zone:'" + zone + "'}";  // 20:00 UTC on 1 March.
    chat.Append({User("I need to pay the rent tomorrow."), Assistant("Noted.")}, turn);
    FoldAll(chat);
    EXPECT_THAT(chat.Assemble({User("Go on.")}).Block("summary"), HasSubstr(date));
    EXPECT_THAT(Chat(service, "", "ann" + zone, "later").Assemble({User("When is my rent due?")}, turn).Block("memory"),
                HasSubstr(date));
  }
  for (const std::string zone : {"Mars/Olympus", "../../etc/passwd", "/etc/localtime", "+25:00", "Asia"})
    EXPECT_THAT(Chat(service).TryAppend({User("Hi")}, "turn{time_zone:'" + zone + "'}"), IsInvalid("turn.time_zone"));
}

TEST(Summary, ASecondFoldLosesNothingThatTheFirstKept) {
  const Service service;
  const Chat chat(service, "budget{history:1200 retrieved:0}");
  int folds = 0;
  for (unsigned turn = 1; folds < 3; ++turn) {
    const Context context = chat.Assemble({User(absl::StrCat("This is about ticket T", 100 + turn, "."))});
    chat.Append({Assistant(Prose(100, turn))});
    folds += static_cast<int>(std::ranges::count(context.reply.epoch_causes(), v1::EPOCH_CAUSE_FOLD));
    for (unsigned said = 1; said <= turn; ++said) EXPECT_THAT(context.text, HasSubstr(absl::StrCat("T", 100 + said)));
  }
  const auto session = chat.Call<v1::GetSessionResponse>();
  int64_t next = 1;
  for (const v1::Summary& summary : session.summaries()) {
    EXPECT_EQ(summary.first_sequence(), std::exchange(next, summary.last_sequence() + 1));
  }
  EXPECT_EQ(next, session.first_raw_sequence());
}

// Each call makes one segment.
void DecideAndFold(const Chat& chat, const std::string& tool) {
  chat.Assemble({User("I need a plan."), Assistant("The reason is the cost. Shall we use " + tool + " for the build?"),
                 User("Yes."), Assistant("OK."), User("The weather has been grey.")},
                "recall:RECALL_MODE_NEVER");
  chat.Append({Assistant("OK.")});
  chat.Call<v1::FoldSessionResponse>();
}

TEST(Retention, RollingMergesTheOldestSummaries) {
  const Service service;
  const Chat chat(service, "history{max_summaries:2}");
  for (const char* tool : {"maven", "gradle", "bazel"}) DecideAndFold(chat, tool);
  const auto session = chat.Call<v1::GetSessionResponse>();
  ASSERT_EQ(session.summaries_size(), 2);
  EXPECT_THAT(session.summaries(0).decisions(), ElementsAre(HasSubstr("maven"), HasSubstr("gradle")));
}

TEST(Retention, SegmentedMovesTheOldestIntoLongTermMemory) {
  const Service service;
  const Chat chat(service, "history{max_summaries:2 retention:RETENTION_SEGMENTED}");
  for (const char* tool : {"maven", "gradle", "bazel"}) DecideAndFold(chat, tool);
  EXPECT_THAT(chat.Call<v1::GetSessionResponse>().DebugString(), Not(HasSubstr("maven")));
  EXPECT_THAT(Chat(service, "", "ann", "later").Assemble({User("Did we discuss maven?")}).Block("memory"),
              AllOf(HasSubstr("Decision: "), HasSubstr("use maven for the build?\nuser: Yes.")));
}

TEST(Retention, SegmentedNeverRemembersAPrivateTask) {
  const Service service;
  const Chat chat(service, "history{max_summaries:1 retention:RETENTION_SEGMENTED}");
  chat.Append({User("Help with my divorce."), Assistant("OK.")}, "turn{do_not_remember:true}");
  for (const char* tool : {"maven", "gradle", "bazel"}) DecideAndFold(chat, tool);
  EXPECT_THAT(service.Call<v1::ListMemoriesResponse>("user_id:'ann'").DebugString(),
              AllOf(HasSubstr("Decision: "), Not(HasSubstr("divorce"))));
}

TEST(FoldSession, ALongSummaryLeavesRoomForTheTaskAndLaterWords) {
  const Service service;
  const Chat chat(service, "budget{history:600}");
  chat.Assemble({User("Port the parser.")});
  chat.Append({Assistant("OK.")});
  std::string notes;
  for (unsigned i = 0; i < 40; ++i) notes += " conclusions:" + Literal(Prose(30, i));
  chat.Call<v1::FoldSessionResponse>("summary{" + notes + "}");
  chat.Append({User("Never rename a token.")});
  EXPECT_THAT(chat.TalkUntilFolded(2).Block("summary"),
              AllOf(HasSubstr("Port the parser."), HasSubstr("Conclusion: "), HasSubstr("Never rename a token.")));
}

TEST(Retention, DecisionsOnlyKeepsNoOtherTalkButTheTaskAndTheNewest) {
  const Service service;
  const Chat chat(service, "history{retention:RETENTION_DECISIONS_ONLY}");
  DecideAndFold(chat, "maven");
  EXPECT_THAT(chat.Assemble({User("Go on.")}).Block("summary"),
              AllOf(HasSubstr("use maven for the build?\nuser: Yes."), Not(HasSubstr("the cost"))));
}

TEST(Retention, SummariesTokensCapsAllButStandingInstructions) {
  const Service service({"--embedder_dir=none"});
  const Chat chat(service, "budget{history:2000} history{summaries_tokens:100}");
  chat.Append({User("Tidy the database."), Assistant("OK."), User("Never touch the billing table.")});
  const Context context = chat.TalkUntilFolded(2);
  EXPECT_THAT(context.Block("summary"), HasSubstr("Never touch the billing table."));
  EXPECT_LT(context.reply.summary_tokens(), 200);
}

TEST(Retention, TheLayeredProfileFoldsPastSixRawTurns) {
  const Service service;
  const Chat chat(service, "profile:'layered'");
  for (unsigned turn = 1; turn <= 7; ++turn) {
    EXPECT_EQ(chat.Assemble({User(Prose(10, turn))}).Omits(v1::OMISSION_REASON_FOLDED), turn == 7);
    chat.Append({Assistant("Yes.")});
  }
}

TEST(Fold, MasksOldResultsAndKeepsTheNewestExchangeWhole) {
  const Service service;
  const Chat chat(service, "budget{history:1500}");
  const Context context =
      chat.Assemble({User("First."), Calls({{"a"}}), Result("a", Prose(1200, 1)), Assistant("Done."), User("Second."),
                     Calls({{"b"}}), Result("b", Prose(500, 2))});
  EXPECT_THAT(context.texts,
              AllOf(Contains("First."), Contains("[result of lookup left out]"), Contains(Prose(500, 2))));
  EXPECT_TRUE(context.Omits(v1::OMISSION_REASON_MASKED));
}

TEST(FoldSession, UsesTheCallersSummaryAndStartsAnEpoch) {
  const Service service;
  const Chat chat(service);
  const Context before = chat.Assemble({User("Port the parser."), Assistant("OK."), User("Never skip the tests."),
                                        Assistant("OK."), User("Fine."), Assistant("OK."), User(Prose(50))});
  chat.Append({Assistant(Prose(50, 1)), User("Next."), Assistant("Ready.")});
  const auto folded = chat.Call<v1::FoldSessionResponse>("keep_turns:1 summary{goal:'Port it' todos:'Ship it'}");
  EXPECT_EQ(folded.last_sequence(), 8);
  const Context after = chat.Assemble({User("Go.")});
  EXPECT_THAT(after.texts,
              ElementsAre(AllOf(HasSubstr("user: Never skip the tests."), Not(HasSubstr("river")),
                                ::testing::EndsWith("Summary of messages 1 to 8, written by the application:\n"
                                                    "Goal: Port it\nTodo: Ship it\n</summary>")),
                          "Next.", "Ready.", "Go."));
  EXPECT_EQ(after.reply.epoch(), before.reply.epoch() + 1);
  EXPECT_THAT(after.reply.epoch_causes(), ElementsAre(v1::EPOCH_CAUSE_FOLD));
}

}  // namespace
}  // namespace contextd::test
