#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "contextd/storage/memory.pb.h"
#include "memory/store/tables/users.h"
#include "retrieval/index/vector.h"

// The rows of the long-term tier. Writes here come after BeginUserWrite, in its transaction.
namespace contextd {

inline constexpr absl::string_view kGeneratedNamePrefix = "auto-";

// Gives each memory its id and, if it has none, its name.
absl::Status InsertMemories(Transaction& txn, const UserKey& key, absl::Span<storage::Memory> memories);
absl::Status DeleteMemory(Transaction& txn, const UserKey& key, int64_t id);
absl::Status DeleteChunks(Transaction& txn, const Scope& collection, absl::string_view document_id);
// Deletes what was made from a session's messages after `sequence`.
absl::Status DeleteMemoriesAfter(Transaction& txn, const SessionKey& key, int64_t sequence);
// Puts what was made from its messages up to `sequence` in one namespace, and the rest in another.
absl::Status SplitMemories(Transaction& txn, const SessionKey& key, int64_t sequence, const std::string& before,
                           const std::string& after);
// Stores each in place of the one with its id, under a new id, since indexes and frames never see a memory change. It
// keeps its vector, so its text, key and times must be as they were.
absl::Status RewriteMemories(Transaction& txn, const UserKey& key, absl::Span<storage::Memory> memories);
// Deletes what was made from one message, and every summary that may quote it.
absl::Status DeleteMemoriesOf(Transaction& txn, const SessionKey& key, int64_t sequence);
// The same, but for the summaries.
absl::Status DeleteMemoriesOfTurn(Transaction& txn, const SessionKey& key, int64_t sequence);

absl::StatusOr<std::optional<storage::Memory>> ReadMemory(Transaction& txn, const UserKey& key, int64_t id);
absl::StatusOr<std::optional<storage::Memory>> ReadNamedMemory(Transaction& txn, const UserKey& key,
                                                               absl::string_view name);
// What was made from a session's messages from `sequence` on, in order of id.
absl::StatusOr<std::vector<storage::Memory>> ReadMemoriesFrom(Transaction& txn, const SessionKey& key,
                                                              int64_t sequence);
// The pieces of one message that have a vector from that embedder.
absl::Status ReadEmbeddedTurn(Transaction& txn, const SessionKey& key, int64_t sequence, absl::string_view embedder,
                              absl::FunctionRef<void(storage::Memory, Vector)> each);
// Of every namespace, in order of id.
absl::StatusOr<std::vector<storage::Memory>> ReadMemoriesAfter(Transaction& txn, const UserKey& key, int64_t id,
                                                               int64_t limit);
// These two pass over what has expired by `now`. The first finds the latest memory with the same key as `memory`, and
// the second the next after it.
absl::StatusOr<std::optional<storage::Memory>> ReadCurrent(Transaction& txn, const UserKey& key,
                                                           const storage::Memory& memory, absl::Time now);
absl::StatusOr<std::optional<storage::Memory>> ReadSuccessor(Transaction& txn, const UserKey& key,
                                                             const storage::Memory& memory, absl::Time now);
// The newest that have a key and have not expired, newest first.
absl::StatusOr<std::vector<storage::Memory>> ReadKeyedMemories(Transaction& txn, const Scope& scope, absl::Time now,
                                                               int64_t limit);
// In order.
absl::StatusOr<std::vector<std::string>> ReadNamespaces(Transaction& txn, const UserKey& key, size_t limit);
// Of any user.
absl::StatusOr<std::vector<std::pair<UserKey, int64_t>>> ReadExpired(Transaction& txn, absl::Time now, int64_t limit);
// Of the memories written or embedded after `revision`, in order. If there are more than `limit`, it is any of them.
absl::StatusOr<std::vector<int64_t>> ReadMemoryIds(Transaction& txn, const Scope& scope, int64_t revision,
                                                   int64_t limit);
// Those of `ids` that still exist, in order if `ids` are. A vector comes only if `embedder` made it. An id may be that
// of a teammate's line: see Membership.
absl::Status ReadMemories(Transaction& txn, const UserKey& key, absl::Span<const int64_t> ids,
                          absl::string_view embedder,
                          absl::FunctionRef<void(storage::Memory, std::optional<Vector>)> each);

inline int64_t PlaceOf(const storage::Memory& memory) { return memory.place() > 0 ? memory.place() : memory.id(); }

inline bool HasExpired(const storage::Memory& memory, absl::Time now) {
  return memory.expires() > 0 && memory.expires() <= absl::ToUnixMicros(now);
}

}  // namespace contextd
