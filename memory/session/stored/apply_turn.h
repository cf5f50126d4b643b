#pragma once

#include "memory/session/turn.h"
#include "memory/store/store.h"

namespace contextd {

// How far a log and a caller's messages agree, as positions in each.
struct Overlap {
  size_t in_log = 0;
  size_t given = 0;
  // The number in the log of each of those that were given.
  std::vector<int64_t> sequences;
};

// A caller may have dropped its oldest messages. Then what it has left matches the log further on, to the log's end or
// for too long to be chance.
absl::StatusOr<Overlap> MatchLog(Transaction& txn, const SessionKey& key, absl::Span<const StoredMessage> messages);

// Rewinds and appends as `turn` asks, on a session whose history is not loaded yet. Only reads from `txn`.
// Returns false, having changed nothing, if the turn is a retry of one that is stored.
absl::StatusOr<bool> ApplyTurn(const CallContext& call, Transaction& txn, const Turn& turn, const TokenCounter& counter,
                               Session& session);

// The calls of the newest reply that await a result from the backend.
absl::StatusOr<std::vector<v1::ToolCall>> PendingCalls(Transaction& txn, const Session& session);

}  // namespace contextd
