#include "retrieval/gate.h"

#include <gmock/gmock.h>

namespace contextd::test {
namespace {

constexpr auto kGated = v1::RECALL_MODE_UNSPECIFIED;

TEST(Gate, SmallTalkShutsItWithNoSearchUnlessItIsForced) {
  EXPECT_EQ(CloseWithoutSearch("Thanks, bye!", kGated), v1::GATE_DECISION_CLOSED_SMALL_TALK);
  EXPECT_EQ(CloseWithoutSearch("Thanks, bye!", v1::RECALL_MODE_ALWAYS), std::nullopt);
  EXPECT_EQ(CloseWithoutSearch("Thanks. Which train did I book?", kGated), std::nullopt);
  EXPECT_EQ(CloseWithoutSearch("Which train did I book?", v1::RECALL_MODE_NEVER), v1::GATE_DECISION_CLOSED_DISABLED);
}

TEST(Gate, ARequestThatPointsAtThePastNeedsLessEvidenceButSome) {
  for (const char* request : {"Which wine did you recommend last time?", "你上次推荐的那本书叫什么？"}) {
    EXPECT_EQ(JudgeEvidence(request, kGated, {.strength = 0.08F}), v1::GATE_DECISION_OPEN_CUE) << request;
    EXPECT_EQ(JudgeEvidence(request, kGated, {}), v1::GATE_DECISION_CLOSED_NO_EVIDENCE) << request;
  }
  EXPECT_EQ(JudgeEvidence("Suggest a wine.", kGated, {.strength = 0.08F}), v1::GATE_DECISION_CLOSED_NO_EVIDENCE);
  EXPECT_EQ(JudgeEvidence("Suggest a wine.", kGated, {.strength = 0.3F}), v1::GATE_DECISION_OPEN_EVIDENCE);
}

TEST(Gate, StrongerEvidenceBringsMoreTokens) {
  const auto allowed = [](float strength) { return TokensAllowed(v1::GATE_DECISION_OPEN_EVIDENCE, {strength}); };
  EXPECT_LT(allowed(0.15F), 400);
  EXPECT_LT(allowed(0.15F), allowed(0.35F));
  EXPECT_EQ(allowed(0.6F), TokensAllowed(v1::GATE_DECISION_OPEN_CUE, {}));
}

TEST(Gate, AFollowUpIsShortAndLeansOnTheTurnBefore) {
  for (const char* request : {"And her brother?", "那价格呢"}) EXPECT_TRUE(IsFollowUp(request)) << request;
  for (const char* request : {"How do bees make honey?", "吉他怎么调音"}) EXPECT_FALSE(IsFollowUp(request)) << request;
}

}  // namespace
}  // namespace contextd::test
