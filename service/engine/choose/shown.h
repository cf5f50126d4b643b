#pragma once

#include "absl/container/flat_hash_set.h"
#include "memory/long_term/long_term.h"
#include "service/agent/agent.h"
#include "service/assembly/render/injections.h"

namespace contextd {

// The ids of the memories in the session's frame.
absl::flat_hash_set<int64_t> IdsOnShow(const Session& session);

// Accepts the memories that the agent takes, that the session's window does not show, and that it has not just
// retracted. `session` must outlive it.
MemoryFilter NotInWindow(const Session& session, const Agent& agent);

// The same without those that its frame shows.
MemoryFilter NotYetShown(const Session& session, const Agent& agent);

// The memories that the session's frame names and that are still current.
absl::StatusOr<ShownMemories> ReadShownMemories(Transaction& txn, LongTerm& long_term, const Session& session,
                                                absl::Time now);

}  // namespace contextd
