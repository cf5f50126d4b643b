#pragma once

#include "retrieval/text/tokenizer.h"
#include "service/agent/agent.h"
#include "service/engine/calls/past_call.h"

namespace contextd {

// Finds a phrase in a past request, in the session's log and in the user's memories, and says what became of each.
// `agent` is null unless the call named a stored one.
absl::StatusOr<v1::ExplainPhraseResponse> ExplainPhrase(const CallContext& call, Transaction& txn, const PastCall& past,
                                                        const Agent* agent, absl::string_view phrase,
                                                        TokenCounter counter);

}  // namespace contextd
