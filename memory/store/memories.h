#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contextd/storage/memory.pb.h"
#include "memory/store/users.h"
#include "retrieval/index/vector.h"

// The rows of the long-term tier. Writes here come after BeginUserWrite, in its transaction.
namespace contextd {

// Gives each memory its id.
absl::Status InsertMemories(Transaction& txn, const UserKey& key, absl::string_view memory_namespace,
                            absl::Span<storage::Memory> memories);

// Deletes what was made from a session's messages after `sequence`.
absl::Status DeleteMemoriesAfter(Transaction& txn, const SessionKey& key, int64_t sequence);
// Deletes what was made from one message, and every summary that may quote it.
absl::Status DeleteMemoriesOf(Transaction& txn, const SessionKey& key, int64_t sequence);

absl::StatusOr<std::optional<storage::Memory>> ReadMemory(Transaction& txn, const UserKey& key, int64_t id);
absl::StatusOr<std::vector<int64_t>> ReadMemoryIds(Transaction& txn, const UserKey& key,
                                                   absl::string_view memory_namespace);
// Memories written or embedded after `revision`, in order of id. A vector comes only if `embedder` made it.
absl::Status ReadMemoriesSince(Transaction& txn, const UserKey& key, absl::string_view memory_namespace,
                               int64_t revision, absl::string_view embedder,
                               absl::FunctionRef<void(storage::Memory, const Vector&)> each);

struct Unembedded {
  UserKey key;
  int64_t generation = 0;
  storage::Memory memory;
};

// Memories of any user that `embedder` has not seen.
absl::StatusOr<std::vector<Unembedded>> ReadUnembedded(Transaction& txn, absl::string_view embedder, int64_t limit);
absl::StatusOr<int64_t> CountUnembedded(Transaction& txn, absl::string_view embedder);
// Begins its own user write. Does nothing if the memory or its user has gone meanwhile.
absl::Status WriteVector(Transaction& txn, const Unembedded& source, absl::string_view embedder, const Vector& vector);

}  // namespace contextd
