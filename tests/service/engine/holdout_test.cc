#include "service/engine/ledger/holdout.h"

#include <gmock/gmock.h>

#include <random>

namespace contextd {
namespace {

// As in real bills, a few long sessions cost most, and a long session's turns cost more each.
std::vector<v1::CallTotals> Simulate(int sessions, double price, std::mt19937& random) {
  std::lognormal_distribution<double> length(1.5, 1);
  std::lognormal_distribution<double> luck(0, 0.6);
  std::vector<v1::CallTotals> group(sessions);
  for (v1::CallTotals& totals : group) {
    const double turns = std::ceil(length(random));
    totals.set_turns(static_cast<int>(turns));
    totals.set_calls(static_cast<int>(std::ceil(turns * 4 * luck(random))));
    totals.set_billed_calls(totals.calls());
    totals.set_billed_dollars(price * static_cast<double>(totals.calls()) * std::pow(turns, 0.3) * luck(random));
  }
  return group;
}

struct Shares {
  double covered = 0;
  double lower = 0;
  double higher = 0;
};

Shares Repeat(int edited, int held_out, double change) {
  constexpr int kTrials = 400;
  std::mt19937 random(edited);
  Shares shares;
  for (int trial = 0; trial < kTrials; ++trial) {
    const std::vector<v1::CallTotals> first = Simulate(edited, 1 + change, random);
    const v1::Comparison cost = CompareGroups(first, Simulate(held_out, 1, random)).comparisons(0);
    shares.covered += cost.low() <= change && change <= cost.high() ? 1.0 / kTrials : 0;
    shares.lower += cost.verdict() == v1::VERDICT_LOWER ? 1.0 / kTrials : 0;
    shares.higher += cost.verdict() == v1::VERDICT_HIGHER ? 1.0 / kTrials : 0;
  }
  std::cout << edited << " and " << held_out << " sessions, change " << change << ": covered " << shares.covered
            << ", lower " << shares.lower << ", higher " << shares.higher << "\n";
  return shares;
}

TEST(Holdout, SeldomFindsADifferenceWhereThereIsNone) {
  for (const auto& [edited, held_out] : {std::pair{20, 20}, {100, 100}, {450, 50}}) {
    const Shares shares = Repeat(edited, held_out, 0);
    EXPECT_LT(shares.lower + shares.higher, 0.06);
  }
}

TEST(Holdout, FindsAKnownSavingInsideItsInterval) {
  const Shares shares = Repeat(400, 400, -0.5);
  EXPECT_GT(shares.covered, 0.92);
  EXPECT_GT(shares.lower, 0.8);
  EXPECT_EQ(shares.higher, 0);
}

TEST(Holdout, SaysWhenThereIsTooLittleToTell) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const std::vector<v1::CallTotals> many = Simulate(500, 0.1, random);
  const v1::Holdout holdout = CompareGroups(many, Simulate(19, 1, random));
  for (const v1::Comparison& each : holdout.comparisons()) EXPECT_EQ(each.verdict(), v1::VERDICT_TOO_LITTLE);
}

}  // namespace
}  // namespace contextd
