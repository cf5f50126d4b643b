#pragma once

#include "contextd/v1/calls.pb.h"
#include "memory/store/store.h"
#include "service/agent/agent.h"
#include "service/audit/phrase.h"

namespace contextd {

// Adds the agent's rules, examples, tools and knowledge that hold the phrase to `reply`, which has its sightings.
// `agent` is as it stands now, or null.
absl::Status ExplainInAgent(const CallContext& call, Transaction& txn, const v1::GetCallResponse& report,
                            const Agent* agent, const Phrase& phrase, v1::ExplainPhraseResponse& reply);

}  // namespace contextd
