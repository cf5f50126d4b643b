#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contextd/v1/session.pb.h"
#include "memory/session/session.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// A v1::Turn, read and checked. Its fields mean the same.
struct Turn {
  // The field that the messages came in, for errors.
  std::string field;
  // Each with its time.
  std::vector<StoredMessage> messages;
  std::string request_id;
  int64_t fingerprint = 0;
  std::optional<int64_t> expected_sequence;
  std::optional<int64_t> rewind_to;
  bool whole_history = false;
  bool do_not_remember = false;
  bool cache_answer = false;
  // Of the last whole response among the messages.
  std::optional<v1::Usage> usage;
};

// Rewinds and appends as `turn` asks, on a session whose history is not loaded yet. Only reads from `txn`.
// Returns false, having changed nothing, if the turn is a retry of one that is stored.
absl::StatusOr<bool> ApplyTurn(Transaction& txn, const Turn& turn, const TokenCounter& counter, Session& session);

// Appends to a session whose history is loaded, with no regard to the store.
absl::Status AppendLoaded(const Turn& turn, const TokenCounter& counter, Session& session);

// Appends a cached reply, or the result of a built-in tool, to a session whose history is loaded.
absl::Status AppendOwn(v1::Message message, const TokenCounter& counter, Session& session);

// The calls of the newest reply that await a result from the backend.
absl::StatusOr<std::vector<v1::ToolCall>> PendingCalls(Transaction& txn, const Session& session);

// The size of a message for LogEntry.tokens.
int LoggedTokens(const v1::Message& message, const TokenCounter& counter);

}  // namespace contextd
