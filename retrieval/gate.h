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

// How well a hit stands out from what chance gives with this user's memories, language and model. About 0 for unrelated
// text. `margin` is its similarity beyond what is usual, and `coverage` is weighted by rarity among those memories.
float StandsOut(std::optional<float> margin, float coverage);

// What a probe found.
struct Evidence {
  // The most that any hit stands out.
  float strength = 0;
  // The request names a period in which something was said.
  bool in_period = false;
  // It names someone who has spoken.
  bool names_speaker = false;
};

// A request that points at the past needs less evidence, and an impersonal one more.
v1::GateDecision JudgeEvidence(absl::string_view request, v1::RecallMode mode, const Evidence& evidence);

// How many tokens of memories that evidence is good for. A weak match brings few, so that a mistake costs little.
int TokensAllowed(v1::GateDecision decision, const Evidence& evidence);

// About 0 for unrelated text, and 1 for the request's own words.
float Strength(const Hit& hit);

// How many of the session's own folded turns a request may recall. A conversation is always evidence for itself, and
// filling the slot with it on every turn would undo the fold.
size_t OwnTurnsAllowed(absl::string_view request, v1::GateDecision decision);

// Whether one of them is asked for by the request itself, and does not only resemble the talk before it.
bool IsOwnTurnWanted(absl::string_view request, v1::GateDecision decision, const Hit& hit);

// Whether a hit has enough to do with the request on its own, whatever else was found.
bool IsOnTopic(const Hit& hit);

// Leaves those of a collection's hits that are worth sending: none, unless the request is on its subject. They are best
// first.
void KeepPassages(std::vector<Hit>& hits);

// The same as IsOnTopic for a tool, on less evidence: one that is missing costs more than one that is offered in vain.
bool SuggestsTool(const Hit& hit);

// The same for a rule or an example, which is short and so holds few of any request's words.
bool BearsOn(const Hit& hit);

// Whether a request leans on the turn before it: "and her sister?", "那地址呢".
bool IsFollowUp(absl::string_view request);

bool IsOpen(v1::GateDecision decision);

}  // namespace contextd
