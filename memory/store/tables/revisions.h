#pragma once

#include <vector>

#include "memory/rows.h"
#include "memory/store/store.h"

// A session's revisions are its own. A branch that lacks one finds it again in its client's next request.
namespace contextd {

// In place of a fingerprint, for a message that is dropped.
inline constexpr uint64_t kDropped = 0;

absl::Status WriteRevision(Transaction& txn, const SessionKey& key, const Revision& revision);

// Those of the messages from `first` to `last`, in order.
absl::StatusOr<std::vector<Revision>> ReadRevisions(Transaction& txn, const SessionKey& key, int64_t first,
                                                    int64_t last);

// As ReadEntries, with the client's copies in place and without what it has retracted.
absl::Status ReadRevisedEntries(Transaction& txn, const SessionKey& key, int64_t first, int64_t last,
                                absl::FunctionRef<void(storage::LogEntry)> each);

// Replaces the fingerprint of each message that has a revision.
absl::Status ReviseFingerprints(Transaction& txn, const SessionKey& key, std::vector<uint64_t>& fingerprints);

// Gives `other` those from message `first` to `last`.
absl::Status CopyRevisions(Transaction& txn, const SessionKey& key, int64_t first, int64_t last,
                           const std::string& other);

// A message that is dropped stays so.
absl::Status DeleteRevisedText(Transaction& txn, const SessionKey& key, int64_t sequence);

}  // namespace contextd
