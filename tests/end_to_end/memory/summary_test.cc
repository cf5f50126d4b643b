#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

std::string Joined(const google::protobuf::RepeatedPtrField<std::string>& lines) { return absl::StrJoin(lines, "\n"); }

v1::GetSessionResponse FoldAll(const Chat& chat) {
  chat.Call<v1::FoldSessionResponse>();
  return chat.Call<v1::GetSessionResponse>();
}

TEST(Summary, HoldsGoalConclusionsDecisionsAndTodosInEnglish) {
  const Service service;
  const Chat chat(service);
  chat.Append({User("I need to speed up the nightly export."), Assistant("The root cause is a missing index."),
               User("Let's go with a partial index. Remind me to update the runbook."), Assistant("Sure.")});
  const v1::Summary summary = FoldAll(chat).summaries(0);
  EXPECT_EQ(summary.goal(), "I need to speed up the nightly export.");
  EXPECT_THAT(summary.conclusions(), ElementsAre("The root cause is a missing index."));
  EXPECT_THAT(summary.decisions(), ElementsAre("Let's go with a partial index."));
  EXPECT_THAT(summary.todos(), ElementsAre("Remind me to update the runbook."));
}

TEST(Summary, HoldsGoalConclusionsDecisionsAndTodosInChinese) {
  const Service service;
  const Chat chat(service);
  chat.Append({User("帮我加快夜间导出任务。"), Assistant("原因是缺少索引。"),
               User("决定采用部分索引。别忘了更新运维手册。"), Assistant("好的。")});
  const v1::Summary summary = FoldAll(chat).summaries(0);
  EXPECT_EQ(summary.goal(), "帮我加快夜间导出任务。");
  EXPECT_THAT(summary.conclusions(), ElementsAre("原因是缺少索引。"));
  EXPECT_THAT(summary.decisions(), ElementsAre("决定采用部分索引。"));
  EXPECT_THAT(summary.todos(), ElementsAre("别忘了更新运维手册。"));
}

TEST(Summary, KeepsStandingRulesWordedAsRulesThroughThreeFolds) {
  const Service service;
  const Chat chat(service, "budget{history:600}");
  chat.Append({User("Never touch the billing table. 不要删除审计日志。")});
  EXPECT_THAT(chat.TalkUntilFolded(3).Block("summary"),
              AllOf(HasSubstr("Rule: Never touch the billing table."), HasSubstr("Rule: 不要删除审计日志。")));
}

TEST(Summary, KeepsOnlyTheNewestValueOfAStatedKey) {
  const Service service;
  const Chat chat(service, "budget{history:600}");
  chat.Append({User("My order id is 12345. 我的手机号是13800138000。")});
  EXPECT_THAT(chat.TalkUntilFolded(2).text, AllOf(HasSubstr("order id: 12345"), HasSubstr("手机号: 13800138000")));
  chat.Append({User("Sorry, my order id is 67890. 我的手机号改成13900139000。")});
  EXPECT_THAT(chat.TalkUntilFolded(2).text, AllOf(HasSubstr("order id: 67890"), HasSubstr("手机号: 13900139000"),
                                                  Not(HasSubstr("12345")), Not(HasSubstr("13800138000"))));
}

TEST(Summary, KeepsAnOpenTodoAndDropsAFinishedOne) {
  const Service service;
  const Chat chat(service, "budget{history:800}");
  chat.Append({User("Remind me to renew the certificate. We still need to rotate the database password.")});
  chat.TalkUntilFolded(2);
  chat.Append({User("I have rotated the database password.")});
  EXPECT_THAT(chat.TalkUntilFolded(3).Block("summary"),
              AllOf(HasSubstr("Todo: Remind me to renew the certificate."), Not(HasSubstr("need to rotate"))));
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

void DecideAndFold(const Chat& chat, const std::string& decision) {
  chat.Assemble({User("I need a plan. " + decision)}, "recall:RECALL_MODE_NEVER");
  chat.Append({Assistant("The reason is the cost.")});
  chat.Call<v1::FoldSessionResponse>();
}

TEST(Retention, RollingMergesTheOldestSummaries) {
  const Service service;
  const Chat chat(service, "history{max_summaries:2}");
  for (const char* tool : {"maven", "gradle", "bazel"}) DecideAndFold(chat, absl::StrCat("We decided on ", tool, "."));
  const auto session = chat.Call<v1::GetSessionResponse>();
  ASSERT_EQ(session.summaries_size(), 2);
  EXPECT_THAT(session.summaries(0).decisions(), ElementsAre("We decided on maven.", "We decided on gradle."));
}

TEST(Retention, SegmentedMovesTheOldestIntoLongTermMemory) {
  const Service service;
  const Chat chat(service, "history{max_summaries:2 retention:RETENTION_SEGMENTED}");
  for (const char* tool : {"maven", "gradle", "bazel"}) DecideAndFold(chat, absl::StrCat("We decided on ", tool, "."));
  EXPECT_THAT(chat.Call<v1::GetSessionResponse>().DebugString(), Not(HasSubstr("maven")));
  EXPECT_THAT(Chat(service, "", "ann", "later").Assemble({User("Did we discuss maven?")}).Block("memory"),
              HasSubstr("Decision: We decided on maven."));
}

TEST(Retention, DecisionsOnlyKeepsNothingElse) {
  const Service service;
  const Chat chat(service, "history{retention:RETENTION_DECISIONS_ONLY}");
  DecideAndFold(chat, "We decided on maven.");
  const v1::Summary summary = chat.Call<v1::GetSessionResponse>().summaries(0);
  EXPECT_EQ(summary.goal() + Joined(summary.conclusions()) + Joined(summary.decisions()), "We decided on maven.");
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
  EXPECT_THAT(context.texts, AllOf(Contains("First."), Contains("[result of lookup left out; original: message 3]"),
                                   Contains(Prose(500, 2))));
  EXPECT_TRUE(context.Omits(v1::OMISSION_REASON_MASKED));
}

TEST(FoldSession, UsesTheCallersSummaryAndStartsAnEpoch) {
  const Service service;
  const Chat chat(service);
  const Context before = chat.Assemble({User("Never skip the tests. " + Prose(50))});
  chat.Append({Assistant(Prose(50, 1)), User("Next."), Assistant("Ready.")});
  const auto folded = chat.Call<v1::FoldSessionResponse>("keep_turns:1 summary{goal:'Port it' todos:'Ship it'}");
  EXPECT_EQ(folded.last_sequence(), 2);
  const Context after = chat.Assemble({User("Go.")});
  EXPECT_THAT(after.texts, ElementsAre(AllOf(HasSubstr("Goal: Port it"), HasSubstr("Todo: Ship it"),
                                             HasSubstr("Rule: Never skip the tests."), Not(HasSubstr("river"))),
                                       "Next.", "Ready.", "Go."));
  EXPECT_EQ(after.reply.epoch(), before.reply.epoch() + 1);
  EXPECT_THAT(after.reply.epoch_causes(), ElementsAre(v1::EPOCH_CAUSE_FOLD));
}

}  // namespace
}  // namespace contextd::test
