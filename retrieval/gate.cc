#include "retrieval/gate.h"

#include <algorithm>

#include "retrieval/text/cues.h"

namespace contextd {
namespace {

// The evidence that opens the gate.
constexpr float kAfterCue = 0.2F;
constexpr float kWhenPersonal = 0.3F;
constexpr float kOtherwise = 0.45F;

float Evidence(const Hit& hit) { return std::max(hit.coverage, hit.similarity); }

}  // namespace

std::optional<v1::GateDecision> CloseWithoutSearch(absl::string_view request, v1::RecallMode mode) {
  if (mode == v1::RECALL_MODE_NEVER) return v1::GATE_DECISION_CLOSED_DISABLED;
  if (mode != v1::RECALL_MODE_ALWAYS && HasCue(request, Cue::kSmallTalk)) return v1::GATE_DECISION_CLOSED_SMALL_TALK;
  return std::nullopt;
}

v1::GateDecision JudgeEvidence(absl::string_view request, v1::RecallMode mode, const std::vector<Hit>& hits) {
  if (mode == v1::RECALL_MODE_ALWAYS) return v1::GATE_DECISION_OPEN_FORCED;
  float evidence = 0;
  for (const Hit& hit : hits) evidence = std::max(evidence, Evidence(hit));
  if (evidence >= kAfterCue && HasCue(request, Cue::kRecall)) return v1::GATE_DECISION_OPEN_CUE;
  return evidence >= (HasCue(request, Cue::kPersonal) ? kWhenPersonal : kOtherwise)
             ? v1::GATE_DECISION_OPEN_EVIDENCE
             : v1::GATE_DECISION_CLOSED_NO_EVIDENCE;
}

bool IsOpen(v1::GateDecision decision) {
  return decision == v1::GATE_DECISION_OPEN_CUE || decision == v1::GATE_DECISION_OPEN_EVIDENCE ||
         decision == v1::GATE_DECISION_OPEN_FORCED;
}

}  // namespace contextd
