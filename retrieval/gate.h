#pragma once

#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "contextd/v1/assemble.pb.h"
#include "retrieval/index/fusion.h"

// The intent gate decides whether a turn gets any recall.
namespace contextd {

// A decision that needs no search, and so no embedding. Nothing means that memory should be probed.
std::optional<v1::GateDecision> CloseWithoutSearch(absl::string_view request, v1::RecallMode mode);

// Judges what the probe found. The more the request points at the past or at the user, the less evidence it needs.
v1::GateDecision JudgeEvidence(absl::string_view request, v1::RecallMode mode, const std::vector<Hit>& hits);

bool IsOpen(v1::GateDecision decision);

}  // namespace contextd
