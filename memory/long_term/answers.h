#pragma once

#include <optional>
#include <string>

#include "memory/session/session.h"
#include "memory/store/store.h"
#include "retrieval/models/embedder.h"

namespace contextd {

// The answer cache.

// The newest answer under `key` to the same question, unless a memory or a document that it drew on has changed.
absl::StatusOr<std::optional<std::string>> FindAnswer(CallContext& call, Store& store, const Session& reader,
                                                      int64_t key, const std::string& question,
                                                      const Embedder* embedder, absl::Time now);

// Adds the last message that was appended to the session's changes, if it is a finished reply to a request that the
// frame marks as cacheable. Otherwise does nothing.
absl::Status KeepAnswer(Transaction& txn, Session& session, absl::Time now);

}  // namespace contextd
