#pragma once

#include <vector>

#include "memory/rows.h"
#include "memory/store/store.h"

// The rows of past calls. A session's own calls have consecutive numbers, and the oldest is whole.
namespace contextd {

// Inserts it, or replaces all of it but its usage. A replayed call has an old date, so its age counts from `stored`.
absl::Status WriteCall(Transaction& txn, const SessionKey& key, const CallRow& row, int64_t stored = 0);

absl::Status WriteUsage(Transaction& txn, const SessionKey& key, const CallUsage& billed);

// At most `limit` calls from `first` on, in order, with their usage.
absl::StatusOr<std::vector<CallRow>> ReadCalls(Transaction& txn, const SessionKey& key, int64_t first, int64_t limit);

// The newest whole call up to that one, or 0.
absl::StatusOr<int64_t> ReadWholeCall(Transaction& txn, const SessionKey& key, int64_t number);

// The first call that showed a message after `sequence`, or 0.
absl::StatusOr<int64_t> ReadFirstCallPast(Transaction& txn, const SessionKey& key, int64_t sequence);

// The first call that was made at that time or later, or 0.
absl::StatusOr<int64_t> ReadFirstCallSince(Transaction& txn, const SessionKey& key, absl::Time time);

// Sessions of any tenant whose oldest call was made before that time. One may come twice.
absl::StatusOr<std::vector<SessionKey>> ReadSessionsWithCallsBefore(Transaction& txn, absl::Time time, int64_t limit);

// The user's memories that belong to a branch, or to a session that has one.
absl::Status ReadMemoriesOfForks(Transaction& txn, const UserKey& key,
                                 absl::FunctionRef<void(const storage::Memory&)> each);

// Gives `other` a copy of each of those calls.
absl::Status CopyCalls(Transaction& txn, const SessionKey& key, int64_t first, int64_t last, const std::string& other);

absl::Status DeleteCalls(Transaction& txn, const SessionKey& key, int64_t first, int64_t last);

}  // namespace contextd
