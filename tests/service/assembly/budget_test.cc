// The default profile gives system 800 tokens, tools 1,500, history 4,000 and output 3,000.

#include "service/assembly/budget.h"

#include "tests/service/assembly/workbench.h"

namespace contextd::test {
namespace {

struct Needs {
  int system = 800;
  int tools = 1500;
};

v1::Budget Allowance(const std::string& figures, Needs needs, const Params& params = {}) {
  const Workbench bench("profile:'default' budget{" + figures + "}");
  Budget budget = Budget::Create(*bench.agent, bench.model, params, std::nullopt, needs.system).value();
  budget.Settle(needs.tools);
  return budget.allowance();
}

TEST(Budget, HistoryGetsWhatSystemAndToolsLeave) {
  EXPECT_EQ(Allowance("", {}).history(), 4000);
  EXPECT_EQ(Allowance("", {.system = 300, .tools = 0}).history(), 4000 + 500 + 1500);
}

TEST(Budget, ALongSystemTextBorrowsButHistoryKeepsHalf) {
  EXPECT_EQ(Allowance("", {.system = 1800}).history(), 3000);
  const v1::Budget squeezed = Allowance("", {.system = 9000});
  EXPECT_EQ(squeezed.system(), 800 + 2000);
  EXPECT_EQ(squeezed.history(), 2000);
}

TEST(Budget, AFigureThatTheAgentSetIsNeitherRaisedNorLent) {
  EXPECT_EQ(Allowance("history:1000", {.system = 0, .tools = 0}).history(), 1000);
  EXPECT_EQ(Allowance("history:1000", {.system = 9000}).history(), 1000);
  EXPECT_EQ(Allowance("system:100", {.system = 500}).system(), 100);
}

TEST(Budget, MaxInputIsTheWindowLessTheOutput) {
  EXPECT_EQ(Allowance("", {}).max_input(), 128'000 - 3000);
  EXPECT_EQ(Allowance("max_input:999999", {}, {.output_limit = 8000}).max_input(), 128'000 - 8000);
  EXPECT_EQ(Allowance("", {}, {.thinking_tokens = 2000}).output(), 3000 + 2000);
}

TEST(Budget, AModelsOwnInputLimitIsNotReducedByTheOutput) {
  const Workbench bench("", "gpt-5");
  EXPECT_EQ(
      Budget::Create(*bench.agent, bench.model, {.output_limit = 100'000}, std::nullopt, 0)->allowance().max_input(),
      272'000);
}

TEST(Budget, UnderATightMaxInputHistoryLeavesTheLiveTurnItsShare) {
  // 3,000 tokens are left for slots that want 6,000.
  EXPECT_EQ(Allowance("max_input:5300", {}).history(), 2000);
}

TEST(Budget, AnOutputThatFillsTheWindowIsRefused) {
  const Workbench bench("", "gpt-4");
  const auto budget = Budget::Create(*bench.agent, bench.model, {.output_limit = 8192}, std::nullopt, 0);
  EXPECT_THAT(std::string(budget.status().message()), ::testing::HasSubstr("lower the output limit in params_json"));
}

}  // namespace
}  // namespace contextd::test
