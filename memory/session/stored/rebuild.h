#pragma once

#include "contextd/storage/frame.pb.h"
#include "memory/rows.h"
#include "memory/store/store.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// Whether extracted notes stand in for its record, or a redaction has left that incomplete.
bool NeedsRebuilding(const storage::Checkpoint& checkpoint);

// The same checkpoint, with a record that is built from the log. What a model or the caller wrote stays, and what
// was extracted goes. It reads every folded message, a page at a time.
absl::StatusOr<storage::Checkpoint> RebuildRecord(const CallContext& call, Transaction& txn, const SessionRow& session,
                                                  const storage::Checkpoint& checkpoint, const TokenCounter& counter);

}  // namespace contextd
