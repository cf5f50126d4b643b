#pragma once

#include "memory/session/session.h"
#include "memory/session/stored/branches.h"
#include "retrieval/text/tokenizer.h"

// Where a history differs from its log, both go on. One keeps the id, and the other is a branch that shares their
// opening with it. See storage::Parent.
namespace contextd {

// The namespace for the memories of an end that is abandoned.
inline std::string Unrecalled(const SessionKey& key) { return key.session + "~"; }

// The log's own end is abandoned, and becomes the branch, so that the id names the newest. It comes before the commit
// of the rewind. ABORTED if the session has changed since it was found.
absl::Status SetAside(Transaction& txn, const Branch& branch, const TokenCounter& counter);

// A client goes on with an abandoned end after all. Its memories are recalled again, and those of its alternatives no
// longer are. It comes before the commit too.
absl::Status Resume(Transaction& txn, const Branch& branch);

// The log's own end goes on. `session` has been rewound and added to, and now becomes the branch instead.
void BranchOff(const Branch& branch, Session& session);
// It comes before the commit of such a session, and is ABORTED likewise.
absl::Status JoinParent(Transaction& txn, const Branch& branch, const SessionKey& child);

// The session is about to lose its messages after `sequence`. The branch that shares the most of those gets a copy, and
// the others share them with it.
absl::Status DetachBranches(Transaction& txn, const SessionKey& key, int64_t sequence);

}  // namespace contextd
