#pragma once

#include "memory/session/turn.h"
#include "memory/store/store.h"

namespace contextd {

// Rewinds and appends as `turn` asks, on a session whose history is not loaded yet. Only reads from `txn`.
// Returns false, having changed nothing, if the turn is a retry of one that is stored.
absl::StatusOr<bool> ApplyTurn(const CallContext& call, Transaction& txn, const Turn& turn, const TokenCounter& counter,
                               Session& session);

// The calls of the newest reply that await a result from the backend.
absl::StatusOr<std::vector<v1::ToolCall>> PendingCalls(Transaction& txn, const Session& session);

}  // namespace contextd
