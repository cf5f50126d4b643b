#pragma once

#include <vector>

#include "memory/session/session.h"
#include "memory/store/store.h"

namespace contextd {

// Adds the outcomes among these messages of the log `from` to the session's new memories, each in its place. It reads
// the calls that are not among them.
absl::Status RememberOutcomes(Transaction& txn, const SessionKey& from,
                              absl::Span<const storage::LogEntry* const> entries, Session& session);

}  // namespace contextd
