#include "service/assembly/fold/fold.h"

#include "tests/service/assembly/workbench.h"
#include "tests/support/messages.h"

namespace contextd::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(Fold, HistoryNeverPassesItsSlotAndAFoldFreesMuchOfIt) {
  Workbench bench("budget{history:2000}");
  int folds = 0;
  for (unsigned turn = 0; turn < 100; ++turn) {
    bench.Say(v1::ROLE_USER, Prose(30, turn));
    const v1::AssembleContextResponse reply = bench.Assemble();
    EXPECT_LE(Tokens(reply, v1::SLOT_HISTORY), Folded(reply) ? 1200 : 2000) << turn;
    EXPECT_THAT(reply.request_json(), HasSubstr(Prose(30, turn)));
    folds += Folded(reply) ? 1 : 0;
    bench.Say(v1::ROLE_ASSISTANT, Prose(60, turn + 1000));
  }
  EXPECT_THAT(folds, ::testing::AllOf(::testing::Ge(5), ::testing::Le(12)));
}

TEST(Fold, LeavesTheCountOfTheWholeHistoryAsItWasForAModelWithOtherTokens) {
  Workbench folded("budget{history:1500}", "claude-sonnet-5");
  Workbench whole("budget{history:50000}", "claude-sonnet-5");
  for (Workbench* bench : {&folded, &whole}) {
    bench->Say(v1::ROLE_USER, "Find my order.");
    for (unsigned step = 0; step < 8; ++step) bench->UseTool("lookup", "{}", Prose(400, step));
  }
  EXPECT_NEAR(folded.Assemble().full_history_tokens(), whole.Assemble().input_tokens(), 25);
}

TEST(Fold, TheNewestToolResultStaysWholeAndOldOnesGo) {
  Workbench bench("budget{history:1500}");
  bench.Say(v1::ROLE_USER, "Find my order.");
  for (unsigned step = 0; step < 8; ++step) bench.UseTool("lookup", "{}", Prose(400, step));
  const v1::AssembleContextResponse reply = bench.Assemble();
  EXPECT_TRUE(Folded(reply));
  EXPECT_THAT(reply.request_json(), HasSubstr("Find my order."));
  EXPECT_THAT(reply.request_json(), HasSubstr(Prose(400, 7)));
  EXPECT_THAT(reply.request_json(), Not(HasSubstr(Prose(400, 0))));
}

TEST(Fold, ItSaysWhenEvenTheNewestExchangeDoesNotFit) {
  Workbench bench("");
  bench.Say(v1::ROLE_USER, "Find my order.");
  bench.UseTool("lookup", "{}", Prose(400));
  const v1::AssembleContextRequest request;
  const AssemblyInput input{.request = request, .agent = *bench.agent, .model = bench.model, .params = bench.params};
  EXPECT_FALSE(Fold(bench.session, {.limit = 200, .most = 9000}, input).lost_newest_exchange);
  EXPECT_TRUE(Fold(bench.session, {.limit = 10, .most = 9000}, input).lost_newest_exchange);
}

TEST(Fold, ANearlyFullSlotIsFoldedEarlyOnlyOnceTheCacheHasExpired) {
  for (const int pause : {60, 2 * 3600}) {
    Workbench bench("budget{history:2000}");
    for (unsigned turn = 0;; ++turn) {
      bench.Say(v1::ROLE_USER, Prose(30, turn));
      if (Tokens(bench.Assemble(), v1::SLOT_HISTORY) > 1600) break;
      bench.Say(v1::ROLE_ASSISTANT, Prose(60, turn + 1000));
    }
    bench.seconds += pause;
    bench.Say(v1::ROLE_USER, "I am back.");
    EXPECT_EQ(Folded(bench.Assemble()), pause > 3600);
  }
}

}  // namespace
}  // namespace contextd::test
