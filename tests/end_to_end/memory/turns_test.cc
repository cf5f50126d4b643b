// Retries, races, interruptions and late results.

#include <thread>

#include "absl/strings/str_cat.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

TEST(Retry, StoresAResentTurnOnceButEqualMessagesTwice) {
  Service service;
  const Chat chat(service);
  EXPECT_FALSE(chat.Append({User("Book it.")}, "turn{request_id:'r1'}").already_stored());
  service.Restart();
  EXPECT_TRUE(chat.Append({User("Book it.")}, "turn{request_id:'r1'}").already_stored());
  chat.Append({User("ok")}, "turn{request_id:'r2'}");
  chat.Append({User("ok")}, "turn{request_id:'r3'}");
  EXPECT_THAT(chat.TryAppend({User("Cancel it.")}, "turn{request_id:'r1'}"),
              FailsWith(absl::StatusCode::kAlreadyExists, "request_id"));
  EXPECT_THAT(chat.Log(), ElementsAre(User("Book it."), User("ok"), User("ok")));
}

TEST(Retry, GivesTheSameBodyThoughMemoryAndTheClockHaveMoved) {
  const Service service;
  const Chat other(service, "", "ann", "other");
  other.Append({User("My boat is called Petrel.")});
  const Chat chat(service);
  const Messages turn = {User("Do you remember what my boat is called?")};
  const Context first = chat.Assemble(turn, "turn{request_id:'r'} turn_context:'10:00'");
  EXPECT_THAT(first.Block("memory"), HasSubstr("Petrel"));
  other.Append({User("My second boat is called Fulmar.")});
  service.Settle();
  const Context again = chat.Assemble(turn, "turn{request_id:'r'} turn_context:'10:01'");
  EXPECT_EQ(again.reply.request_json(), first.reply.request_json());
  EXPECT_EQ(again.reply.epoch(), first.reply.epoch());
}

TEST(Race, AStaleExpectedSequenceIsAborted) {
  const Service service;
  const Chat chat(service);
  chat.Append({User("One")}, "turn{expected_sequence:0}");
  EXPECT_THAT(chat.TryAssemble({User("Two")}, "turn{expected_sequence:0}"),
              FailsWith(absl::StatusCode::kAborted, "last message is 1"));
  EXPECT_EQ(chat.Append({User("Two")}, "turn{expected_sequence:1}").last_sequence(), 2);
}

TEST(Race, ConcurrentTurnsWithToolsStayWholeAndInOneOrder) {
  const Service service;
  const Chat chat(service);
  const auto turn = [](const std::string& tag) { return Messages{User(tag), Calls({{"c"}}), Result("c", tag)}; };
  {
    std::vector<std::jthread> writers(6);
    for (int writer = 0; writer < 6; ++writer) {
      writers[writer] = std::jthread([&, writer] {
        for (int i = 0; i < 15; ++i) {
          const Messages messages = turn(absl::StrCat(writer, "/", i));
          EXPECT_TRUE(writer % 2 == 0 ? chat.TryAppend(messages).ok() : chat.TryAssemble(messages).ok());
        }
      });
    }
  }
  const Messages log = chat.Log();
  ASSERT_EQ(log.size(), 6 * 15 * 3);
  std::map<char, int> next;
  for (auto first = log.begin(); first != log.end(); first += 3) {
    const char writer = Json::Parse(*first).value()["content"].text[0];
    EXPECT_EQ(Messages(first, first + 3), turn(absl::StrCat(writer - '0', "/", next[writer]++)));
  }
}

TEST(Order, ComesFromTheSequenceNotTheClock) {
  const Service service;
  const Chat chat(service);
  Messages sent;
  for (int i = 0; i < 60; ++i) chat.Append({sent.emplace_back(User(absl::StrCat(60 - i)))}, "turn{time{seconds:1000}}");
  EXPECT_EQ(chat.Log(), sent);
}

TEST(PendingCalls, AreThoseThatStillAwaitTheBackend) {
  const Service service;
  const Chat chat(service);
  EXPECT_EQ(chat.Append({User("Go."), Calls({{"a"}, {"b", "send", R"({"to":"x"})"}})}).pending_calls_size(), 2);
  const auto reply = chat.Append({Result("a", "done")});
  ASSERT_EQ(reply.pending_calls_size(), 1);
  EXPECT_EQ(reply.pending_calls(0).ShortDebugString(), R"(id: "b" name: "send" arguments_json: "{\"to\":\"x\"}")");
  EXPECT_EQ(chat.Call<v1::GetSessionResponse>().pending_calls(0).id(), "b");
  EXPECT_THAT(chat.Append({User("Stop.")}).pending_calls(), IsEmpty());
}

TEST(Interruption, IsToldToTheModelAndLeavesNoCallPending) {
  const Service service;
  const Chat chat(service);
  chat.Append({User("List them."), Assistant("First, the")}, "turn{interrupted:true}");
  EXPECT_THAT(chat.Assemble({User("Shorter.")}).texts, Contains("First, the [interrupted]"));
  EXPECT_THAT(chat.Append({Calls({{"a"}})}, "turn{interrupted:true}").pending_calls(), IsEmpty());
  EXPECT_EQ(chat.Log()[1], Assistant("First, the"));
}

TEST(LateResult, IsSentAfterWhatCameBetweenWithoutBreakingThePrefix) {
  const Service service;
  const Chat chat(service);
  const Context before = chat.Assemble({User("Build it."), Calls({{"job", "build"}}), User("Meanwhile, hello.")});
  const Context after = chat.Assemble({Assistant("Hello."), Result("job", "build passed")});
  EXPECT_EQ(after.texts.back(), "<late_result>\nbuild (job):\nbuild passed\n</late_result>");
  EXPECT_TRUE(after.Extends(before));
}

TEST(LateResult, IsAcceptedAfterItsCallWasFolded) {
  const Service service;
  const Chat chat(service, "budget{history:400}");
  chat.Append({User("Build it."), Calls({{"job", "build"}})});
  chat.TalkUntilFolded(2);
  EXPECT_THAT(chat.Assemble({Result("job", "build passed")}).Block("late_result"), HasSubstr("build passed"));
}

TEST(LateResult, ReplacesItsStandInWhenNothingCameBetween) {
  const Service service;
  const Chat chat(service);
  chat.Assemble({User("Go."), Calls({{"a"}, {"b"}}), Result("a", "first")});
  const Context context = chat.Assemble({Result("b", "second")});
  EXPECT_THAT(context.texts, ElementsAre("Go.", "lookup{}lookup{}", "first", "second"));
  EXPECT_THAT(context.reply.epoch_causes(), ElementsAre(v1::EPOCH_CAUSE_CONTENT_REPLACED));
}

TEST(Preview, GivesTheRealBodyAndStoresNothing) {
  const Service service;
  const Chat chat(service);
  const Context preview = chat.Assemble({User("Hello there")}, "preview:true turn{request_id:'r'}");
  EXPECT_THAT(chat.Try<v1::GetSessionResponse>(), FailsWith(absl::StatusCode::kNotFound, "no session"));
  EXPECT_EQ(chat.Assemble({User("Hello there")}, "turn{request_id:'r'}").reply.request_json(),
            preview.reply.request_json());
}

}  // namespace
}  // namespace contextd::test
