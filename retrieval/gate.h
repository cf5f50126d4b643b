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

// What a probe found.
struct Evidence {
  void Add(const Hit& hit);

  // Of the best hit: about 0 for unrelated text, and 1 for the request's own words.
  float strength = 0;
  // The request names someone who speaks in these memories.
  bool names_speaker = false;
  // The request names a period in which something was said.
  bool in_period = false;
};

// The more the request points at the past, the user or a known speaker, the less evidence it needs.
v1::GateDecision JudgeEvidence(absl::string_view request, v1::RecallMode mode, const Evidence& evidence);

// How many of the session's own folded turns a request may recall. A conversation is always evidence for itself, and
// filling the slot with it on every turn would undo the fold.
size_t OwnTurnsAllowed(absl::string_view request, v1::GateDecision decision);

// Whether a hit has enough to do with the request on its own, whatever else was found.
bool IsOnTopic(const Hit& hit);

// The same for a tool, on less evidence: one that is missing costs more than one that is offered in vain.
bool SuggestsTool(const Hit& hit);

// The same for a rule or an example, which is short and so holds few of any request's words.
bool BearsOn(const Hit& hit);

// Whether a request leans on the turn before it: "and her sister?", "那地址呢".
bool IsFollowUp(absl::string_view request);

bool IsOpen(v1::GateDecision decision);

}  // namespace contextd
