#include "absl/strings/str_cat.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

TEST(Trimming, KeepsACallWithItsResultAtEveryBudget) {
  const Service service;
  Chat chat(service);
  chat.Append({User("What is ACME trading at?"), Calls({{"c1", "stock_price", R"({"symbol":"ACME"})"}}),
               Result("c1", "price 41.25 " + Prose(60)), Assistant("It is at 41.25."), User("And yesterday?")});
  int with_both = 0;
  int with_neither = 0;
  for (int budget = 0; budget <= 200; ++budget) {
    chat.budget().set_history(budget);
    const Context context = chat.Assemble({}, "preview:true");
    const bool has_call = absl::StrContains(context.reply.request_json(), "tool_calls");
    EXPECT_EQ(has_call, absl::StrContains(context.reply.request_json(), "tool_call_id")) << budget;
    ++(has_call ? with_both : with_neither);
  }
  EXPECT_GT(with_both, 0);
  EXPECT_GT(with_neither, 0);
}

TEST(Trimming, KeepsABatchOfParallelCallsAsOneUnit) {
  const Service service;
  Chat chat(service);
  std::vector<Invocation> calls;
  Messages results;
  for (unsigned i = 0; i < 8; ++i) {
    calls.push_back({absl::StrCat("c", i)});
    results.push_back(Result(calls.back().id, Prose(100, i)));
  }
  chat.Append({User("Check all eight."), Calls(calls)});
  chat.Append(results);
  std::set<int64_t> counts;
  for (int budget = 0; budget <= 1200; budget += 25) {
    chat.budget().set_history(budget);
    const Context context = chat.Assemble({}, "preview:true");
    counts.insert(std::ranges::count(context.body["messages"].items, "tool", [](auto& m) { return m["role"].text; }));
    EXPECT_EQ(context.Warns(v1::WARNING_CODE_HISTORY_TOO_SMALL), !absl::StrContains(context.text, "lookup{}"));
  }
  EXPECT_THAT(counts, ElementsAre(0, 8));
}

TEST(Trimming, NeverRemovesTheSystemPrompt) {
  const Service service;
  const Chat chat(service, "system:'Reply in Chinese.' budget{history:200}");
  for (unsigned turn = 0; turn < 30; ++turn) {
    EXPECT_EQ(chat.Assemble({User(Prose(20, turn))}).texts[0], "Reply in Chinese.");
    chat.Append({Assistant(Prose(20, turn + 100))});
  }
}

TEST(Trimming, RefusesASystemPromptThatCannotFitAndStoresNothing) {
  const Service service;
  const Chat chat(service, "budget{max_input:1000} system:" + Literal(Prose(1200)));
  const auto refused = chat.TryAssemble({User("Hello there")});
  EXPECT_THAT(refused, FailsWith(absl::StatusCode::kFailedPrecondition, "system prompt (1,2"));
  EXPECT_THAT(refused, FailsWith(absl::StatusCode::kFailedPrecondition, "max_input (1,000); shorten them or raise"));
  EXPECT_THAT(chat.Log(), IsEmpty());
}

TEST(Trimming, KeepsTheLiveRequestWordForWordThroughFoldsInItsToolLoop) {
  const Service service;
  const Chat chat(service, "budget{history:600}");
  const std::string request = "Find every mention of the harbour. " + Prose(40);
  Context context = chat.Assemble({User(request)});
  for (unsigned step = 0; step < 20; ++step) {
    context = chat.Assemble({Calls({{"c"}}), Result("c", Prose(step == 0 ? 3000 : 300, step))});
    EXPECT_THAT(context.texts, Contains(request));
  }
  EXPECT_TRUE(context.Omits(v1::OMISSION_REASON_FOLDED));
  EXPECT_THAT(context.texts, Contains(Prose(300, 19)));
}

TEST(Trimming, ShrinksAHugeResultSoThatThisTurnAndTheNextFit) {
  const Service service;
  const Chat chat(service, "budget{max_input:8000}");
  const std::string noise = Repeat("12:00:01 worker heartbeat received\n", 30'000);
  const std::string log = "boot sequence\n" + noise + "FATAL disk 7 is gone\n" + noise + "exit status 3\n";
  ASSERT_GT(log.size(), 2'000'000);
  const Context context = chat.Assemble({User("Why did it stop?"), Calls({{"c"}}), Result("c", log)});
  EXPECT_THAT(context.texts.back(), AllOf(HasSubstr("boot sequence"), HasSubstr("FATAL disk 7 is gone"),
                                          HasSubstr("exit status 3"), HasSubstr("left out]")));
  EXPECT_TRUE(context.Omits(v1::OMISSION_REASON_SHORTENED));
  EXPECT_EQ(chat.Assemble({Assistant("A disk failed."), User("Which one?")}).texts.back(), "Which one?");
  EXPECT_EQ(chat.Call<v1::GetOriginalResponse>("sequence:3").text(), log);
}

TEST(Trimming, TakesFiveThousandMessagesAtOnceThenFoldsNoMore) {
  const Service service({"--embedder_dir=none"});
  const Chat chat(service, "budget{history:4000 retrieved:0}");
  Messages history;
  for (unsigned i = 0; i < 5000; ++i) history.push_back(i % 2 == 0 ? User(Prose(8, i)) : Assistant(Prose(8, i)));
  chat.Append(history);
  const Context first = chat.Assemble({User("Where were we?")});
  EXPECT_THAT(first.texts, Contains(Prose(8, 4999)));
  const Context second = chat.Assemble({Assistant("By the river."), User("Go on.")});
  EXPECT_TRUE(second.Extends(first));
  EXPECT_EQ(second.reply.expected_cached_tokens(), first.reply.input_tokens() - 3);  // All but the reply's opening.
}

TEST(Trimming, RefusesAnOutputReserveThatFillsTheWindow) {
  const Service service;
  const Chat chat(service, "budget{output:16385}");
  EXPECT_THAT(chat.TryAssemble({User("Hi there")}, "model:'gpt-3.5-turbo'"),
              FailsWith(absl::StatusCode::kFailedPrecondition,
                        "(16,385 tokens) leaves no room for input in the window of gpt-3.5-turbo (16,385); lower"));
}

TEST(Trimming, DoesNotFoldAgainWhenNothingCanBeFreed) {
  const Service service;
  const Chat chat(service, "budget{history:0}");
  const Context first = chat.Assemble({User("One"), Assistant("Two"), User("Three")});
  EXPECT_THAT(first.texts, ElementsAre("Three"));
  EXPECT_EQ(chat.Assemble().reply.epoch(), first.reply.epoch());
}

TEST(Trimming, CutsInLargeStepsSoThatMostTurnsKeepTheirPrefix) {
  const Service service;
  const Chat chat(service, "budget{history:1500 retrieved:0}");
  Context last = chat.TalkUntilFolded();
  int breaks = 0;
  for (unsigned turn = 0; turn < 40; ++turn) {
    const Context next = chat.Assemble({Assistant(Prose(25, turn)), User(Prose(15, turn + 50))});
    breaks += next.Extends(last) ? 0 : 1;
    last = next;
  }
  EXPECT_GE(breaks, 1);
  EXPECT_LE(breaks, 4);
}

TEST(Trimming, HoldsTokensPerCallLevelFromTurn50ToTurn200) {
  const Service service;
  const Chat chat(service, "system:'You look after orders.'");
  std::vector<double> tokens;
  for (unsigned turn = 1; turn <= 215; ++turn) {
    const std::string id = absl::StrCat("A", 1000 + turn);
    tokens.push_back(
        chat.Assemble({User("I need the status of order " + id + ". " + Prose(25, turn))}).reply.input_tokens());
    chat.Assemble({Calls({{"c", "lookup", R"({"order_id":")" + id + "\"}"}}), Result("c", Rows(6))});
    chat.Append({Assistant("Order " + id + " has been shipped. " + Prose(50, turn + 500))});
  }
  const auto mean_around = [&](int turn) { return std::reduce(&tokens[turn - 15], &tokens[turn + 14]) / 29; };
  RecordProperty("means", absl::StrCat(mean_around(50), " ", mean_around(200)));
  EXPECT_NEAR(mean_around(200) / mean_around(50), 1, 0.18);
}

}  // namespace
}  // namespace contextd::test
