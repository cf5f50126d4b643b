// Rewinding, redaction and callers that send their whole history.

#include "tests/support/chat.h"

namespace contextd::test {
namespace {

constexpr const char* kWhole = "turn{whole_history:true}";

std::string RecallAll(const Service& service, const std::string& question) {
  service.Settle();
  return Chat(service, "", "ann", "later").Assemble({User(question)}, "preview:true recall:RECALL_MODE_ALWAYS").text;
}

TEST(Rewind, RegeneratingGivesTheRequestThatWasFirstSent) {
  const Service service;
  const Chat chat(service);
  const Context first = chat.Assemble({User("Name a colour.")}, "task:'One word.' turn_context:'noon'");
  chat.Assemble({Assistant("Mauve."), User("Another.")});
  const Context again = chat.Assemble({}, "turn{rewind_to:1} task:'One word.' turn_context:'later'");
  EXPECT_EQ(again.reply.request_json(), first.reply.request_json());
  EXPECT_THAT(again.reply.epoch_causes(), ElementsAre(v1::EPOCH_CAUSE_REWIND));
  EXPECT_THAT(chat.Log(), ElementsAre(User("Name a colour.")));
}

TEST(Rewind, AnEditAcrossFoldsRollsBackSummariesEntitiesAndMemories) {
  const Service service;
  const Chat chat(service, "budget{history:500}");
  chat.Append({User("My order id is 11111.")});
  const int64_t kept = chat.TalkUntilFolded().reply.last_sequence();
  chat.Append({User("My order id is 22222. Never phone me.")});
  EXPECT_THAT(chat.TalkUntilFolded(3).text, AllOf(HasSubstr("order id is 22222"), HasSubstr("Never phone me.")));
  EXPECT_THAT(RecallAll(service, "order id"), HasSubstr("22222"));

  const Context edited = chat.Assemble({User("Use email.")}, "turn{rewind_to:" + std::to_string(kept) + "}");
  EXPECT_EQ(edited.reply.last_sequence(), kept + 1);
  for (const std::string& text :
       {edited.text, chat.Call<v1::GetSessionResponse>().DebugString(), RecallAll(service, "order id, phone me")}) {
    EXPECT_THAT(text, AllOf(HasSubstr("11111"), Not(HasSubstr("22222")), Not(HasSubstr("Never phone"))));
  }
}

TEST(Rewind, TakesRetractedTextOutOfOtherSessionsThatRecalledIt) {
  const Service service;
  const Chat source(service);
  const Chat reader(service, "", "ann", "reader");
  source.Append({User("My locker code is 4417.")});
  EXPECT_THAT(reader.Assemble({User("What is my locker code?")}).text, HasSubstr("4417"));
  source.Append({}, "turn{rewind_to:0}");
  const Context after = reader.Assemble();
  EXPECT_THAT(after.text, Not(HasSubstr("4417")));
  EXPECT_THAT(after.reply.epoch_causes(), ElementsAre(v1::EPOCH_CAUSE_MEMORY_DELETED));
}

TEST(Rewind, DoesNotRecallWhatTheSameCallRetractsThoughItFoldsPastIt) {
  const Service service;
  const Chat chat(service, "budget{history:300}");
  chat.Append({User("My locker code is 4417.")});
  Messages history;
  for (unsigned i = 0; i < 10; ++i) history.insert(history.end(), {User(Prose(40, i)), Assistant(Prose(40, i + 10))});
  history.push_back(User("What is my locker code?"));
  const Context context = chat.Assemble(history, kWhole);
  EXPECT_TRUE(context.Omits(v1::OMISSION_REASON_FOLDED));
  EXPECT_THAT(context.text, Not(HasSubstr("4417")));
}

TEST(Rewind, ReopensACallWhoseResultItRemoves) {
  const Service service;
  const Chat chat(service);
  chat.Append({User("Go."), Calls({{"a"}}), Result("a", "wrong"), Assistant("Oh.")});
  EXPECT_EQ(chat.Append({}, "turn{rewind_to:2}").pending_calls_size(), 1);
  EXPECT_EQ(chat.Assemble({Result("a", "right")}).texts.back(), "right");
  EXPECT_THAT(chat.TryAssemble({}, "turn{rewind_to:4}"), IsInvalid("past the session's last message, 3"));
}

TEST(Redact, RemovesAMessageFromRequestsSummariesAndMemory) {
  const Service service;
  const Chat chat(service, "budget{history:500}");
  chat.Append({User("My order id is 11111."), User("My account code is ZX-90817.")});
  const int64_t first_fold = chat.TalkUntilFolded().reply.last_sequence();
  EXPECT_THAT(chat.TalkUntilFolded().text, HasSubstr("ZX-90817"));
  chat.Call<v1::RedactMessageResponse>("sequence:2");
  const Context after = chat.Assemble();
  EXPECT_THAT(after.reply.epoch_causes(), Contains(v1::EPOCH_CAUSE_REDACTION));
  EXPECT_EQ(chat.Log()[1], User("[redacted]"));
  const Context rewound = chat.Assemble({}, "turn{rewind_to:" + std::to_string(first_fold) + "}");
  for (const std::string& text : {after.text, rewound.text, RecallAll(service, "account code, order id")}) {
    EXPECT_THAT(text, AllOf(HasSubstr("11111"), Not(HasSubstr("ZX-90817"))));
  }
}

TEST(Redact, KeepsACallPairedWithItsResult) {
  const Service service;
  const Chat chat(service);
  chat.Append({User("Go."), Calls({{"a", "login", R"({"password":"hunter2"})"}}), Result("a", "token abc")});
  chat.Call<v1::RedactMessageResponse>("sequence:2");
  chat.Call<v1::RedactMessageResponse>("sequence:3 replacement:'[token]'");
  EXPECT_THAT(chat.Assemble().texts, ElementsAre("Go.", "[redacted]login{}", "[token]"));
}

TEST(Redact, IsNotUndoneByAWholeHistoryCallerThatStillHoldsTheText) {
  const Service service;
  const Chat chat(service);
  chat.Assemble({User("key sk-123")}, kWhole);
  chat.Call<v1::RedactMessageResponse>("sequence:1");
  EXPECT_THAT(chat.Assemble({User("key sk-123"), Assistant("Noted."), User("Go.")}, kWhole).texts,
              ElementsAre("[redacted]", "Noted.", "Go."));
}

TEST(WholeHistory, SkipsWhatMatchesAppendsTheRestAndRewindsAtADifference) {
  const Service service;
  const Chat chat(service, "system:'From the agent.'");
  Messages history = {System("From the caller."), User("One")};
  const Context first = chat.Assemble(history, kWhole);
  EXPECT_THAT(first.texts, ElementsAre("From the caller.", "One"));

  // The SDK's dump of the reply, then the caller's plainer copy of it.
  chat.Append({R"({"role":"assistant","content":"Two","refusal":null,"tool_calls":null})"});
  history.insert(history.end(), {Assistant("Two"), User("Three")});
  const Context second = chat.Assemble(history, kWhole);
  EXPECT_EQ(second.reply.epoch(), first.reply.epoch());
  EXPECT_EQ(second.reply.last_sequence(), 3);

  history[2] = Assistant("Deux");
  const Context third = chat.Assemble(history, kWhole);
  EXPECT_THAT(third.reply.epoch_causes(), ElementsAre(v1::EPOCH_CAUSE_REWIND));
  EXPECT_EQ(chat.Log(), history);
}

TEST(WholeHistory, AChangedSystemMessageKeepsTheLog) {
  const Service service;
  const Chat chat(service);
  chat.Assemble({System("Monday."), User("One")}, kWhole);
  const Context context = chat.Assemble({System("Tuesday."), User("One"), Assistant("Two"), User("Three")}, kWhole);
  EXPECT_EQ(context.texts[0], "Tuesday.");
  EXPECT_THAT(context.reply.epoch_causes(), ElementsAre(v1::EPOCH_CAUSE_AGENT_CHANGED));
}

TEST(WholeHistory, CatchesUpAfterAnOutageAndKeepsEachMessagesTime) {
  Service service;
  const Chat chat(service);
  Messages history = {User("Hello there")};
  chat.Assemble(history, kWhole);
  service.Stop();
  history.insert(history.end(), {Assistant("Hello."), User("I moved to Tromsø.")});
  EXPECT_EQ(chat.TryAssemble(history, kWhole).status().code(), absl::StatusCode::kUnavailable);
  service.Restart();
  chat.Assemble(history,
                "turn{whole_history:true message_times{seconds:1} message_times{seconds:2}"
                " message_times{seconds:1700000000}}");
  EXPECT_EQ(chat.Log(), history);
  EXPECT_THAT(RecallAll(service, "Where did I move?"), HasSubstr("[2023-11-14]\nuser: I moved to Tromsø."));
}

}  // namespace
}  // namespace contextd::test
