#include "retrieval/gate.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "retrieval/meaning/personal.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/cues.h"

namespace contextd {
namespace {

// The evidence that opens the gate.
constexpr float kAfterCue = 0.05F;
constexpr float kOpens = 0.12F;
constexpr float kOpensImpersonal = 0.25F;
// Weak evidence is good for so many tokens. They double with each step of evidence beyond it.
constexpr float kFewTokens = 280;
constexpr float kWeak = 0.2F;
constexpr float kDoubling = 0.1F;
constexpr float kCertain = 0.45F;
// What all of the request's words are worth beside a similarity, and alone.
constexpr float kWordsBesideMeaning = 0.3F;
constexpr float kWordsAlone = 0.6F;
// Without vectors, a smaller share of the words counts for less still.
constexpr float kManyWords = 0.45F;
constexpr float kOnTopic = 0.3F;
constexpr float kOnTopicByKeywords = 0.2F;
constexpr float kSlightlySimilar = 0.12F;
constexpr float kMostWords = 0.6F;
constexpr ptrdiff_t kPassagesJudged = 3;
constexpr float kOnSubject = 0.17F;
constexpr float kBesideBest = 0.5F;
constexpr float kSuggestsTool = 0.15F;
constexpr float kBearsOn = 0.22F;
constexpr float kBearsOnByKeywords = 0.1F;

constexpr float kOwnTurnForAQuestion = 0.15F;
constexpr float kOwnTurnOtherwise = 0.5F;
constexpr size_t kOwnTurnsForAQuestion = 12;
constexpr size_t kOwnTurnsOtherwise = 2;
constexpr size_t kLongestFollowUp = 6;  // In terms.

bool AsksOnly(absl::string_view request) {
  const Reading reading = Reading::OfMessage(request);
  return reading.Is(Sense::kQuestion) && !reading.Is(Sense::kRequest);
}

}  // namespace

// Two signals that agree are worth more than either.
float Strength(const Hit& hit) {
  const float similarity = hit.similarity.value_or(0);
  return std::max({hit.coverage, similarity, 0.7F * (hit.coverage + similarity)});
}

std::optional<v1::GateDecision> CloseWithoutSearch(absl::string_view request, v1::RecallMode mode) {
  if (mode == v1::RECALL_MODE_NEVER) return v1::GATE_DECISION_CLOSED_DISABLED;
  if (mode != v1::RECALL_MODE_ALWAYS && IsSmallTalk(request)) return v1::GATE_DECISION_CLOSED_SMALL_TALK;
  return std::nullopt;
}

float StandsOut(std::optional<float> margin, float coverage) {
  // Where the meaning disagrees, the words must be most of the request's.
  if (!margin) return kWordsAlone * coverage * std::min(1.0F, coverage / kManyWords);
  return std::max(*margin + (kWordsBesideMeaning * coverage), kWordsAlone * coverage * coverage);
}

v1::GateDecision JudgeEvidence(absl::string_view request, v1::RecallMode mode, const Evidence& evidence) {
  if (mode == v1::RECALL_MODE_ALWAYS) return v1::GATE_DECISION_OPEN_FORCED;
  if ((evidence.strength >= kAfterCue || evidence.in_period) &&
      (Reading::OfMessage(request).Is(Sense::kRecall) || HasCue(request, Cue::kEarlierTime))) {
    return v1::GATE_DECISION_OPEN_CUE;
  }
  const float least = !evidence.names_speaker && IsImpersonal(request) ? kOpensImpersonal : kOpens;
  return evidence.strength >= least ? v1::GATE_DECISION_OPEN_EVIDENCE : v1::GATE_DECISION_CLOSED_NO_EVIDENCE;
}

int TokensAllowed(v1::GateDecision decision, const Evidence& evidence) {
  if (decision != v1::GATE_DECISION_OPEN_EVIDENCE || evidence.strength >= kCertain)
    return std::numeric_limits<int>::max();
  return static_cast<int>(kFewTokens * std::exp2(std::max(evidence.strength - kWeak, 0.0F) / kDoubling));
}

size_t OwnTurnsAllowed(absl::string_view request, v1::GateDecision decision) {
  if (decision != v1::GATE_DECISION_OPEN_EVIDENCE) return std::numeric_limits<size_t>::max();
  return AsksOnly(request) ? kOwnTurnsForAQuestion : kOwnTurnsOtherwise;
}

bool IsOwnTurnWanted(absl::string_view request, v1::GateDecision decision, const Hit& hit) {
  return decision != v1::GATE_DECISION_OPEN_EVIDENCE ||
         Strength(hit) >= (AsksOnly(request) ? kOwnTurnForAQuestion : kOwnTurnOtherwise);
}

bool IsOnTopic(const Hit& hit) {
  if (!hit.similarity) return hit.coverage >= kOnTopicByKeywords;
  // A long text holds some of any request's words, so those need the meaning to agree a little, or to be most of them.
  return Strength(hit) >= kOnTopic && (*hit.similarity >= kSlightlySimilar || hit.coverage >= kMostWords);
}

void KeepPassages(std::vector<Hit>& hits) {
  const auto best = hits.begin() + std::min<ptrdiff_t>(std::ssize(hits), kPassagesJudged);
  const bool on_subject = std::any_of(hits.begin(), best, [](const Hit& hit) {
    if (!hit.similarity) return hit.coverage >= kOnTopicByKeywords;
    return *hit.similarity + (kWordsBesideMeaning * hit.coverage) >= kOnSubject || hit.coverage >= kMostWords;
  });
  const float floor = on_subject ? kBesideBest * hits.front().score : 0;
  std::erase_if(hits, [&](const Hit& hit) { return !on_subject || hit.score < floor; });
}

bool SuggestsTool(const Hit& hit) { return Strength(hit) >= kSuggestsTool; }

bool BearsOn(const Hit& hit) { return hit.similarity ? Strength(hit) >= kBearsOn : hit.coverage >= kBearsOnByKeywords; }

bool IsFollowUp(absl::string_view request) {
  return Terms(request).size() <= kLongestFollowUp && Reading::OfMessage(request).MayBe(Sense::kLeans);
}

bool IsOpen(v1::GateDecision decision) {
  return decision == v1::GATE_DECISION_OPEN_CUE || decision == v1::GATE_DECISION_OPEN_EVIDENCE ||
         decision == v1::GATE_DECISION_OPEN_FORCED || decision == v1::GATE_DECISION_OPEN_PROFILE ||
         decision == v1::GATE_DECISION_OPEN_PERSONAL;
}

}  // namespace contextd
