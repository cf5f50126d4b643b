#pragma once

#include "memory/long_term.h"
#include "service/assembly/assemble.h"

namespace contextd {

// Runs a turn's query through the intent gate and the user's memories, leaving out what the session's window holds.
absl::StatusOr<Recall> RecallFor(const std::string& query, v1::RecallMode mode, const Session& session,
                                 LongTerm& long_term);

// The memories that the session's frame names and that still exist.
absl::StatusOr<ShownMemories> ReadShownMemories(Transaction& txn, const Session& session);

}  // namespace contextd
