#pragma once

#include <string>
#include <vector>

#include "contextd/storage/memory.pb.h"
#include "memory/store/tables/rota.h"
#include "retrieval/index/vector.h"

namespace contextd {

// The memories that await a vector, and which model is to make it. Batches are in order of user, since all writers must
// lock users in one order.

struct Unembedded {
  UserKey key;
  int64_t generation = 0;
  storage::Memory memory;
};

// One of several shares of the memories, so that replicas can work side by side.
struct Lane {
  int64_t index = 0;
  int64_t of = 1;
};

// Memories that no model has seen, shared among the users whose turn it is.
absl::StatusOr<std::vector<Unembedded>> ReadNewMemories(Transaction& txn, Rota& rota, Lane lane, int64_t limit);
// Memories of any user that `embedder` has not seen.
absl::StatusOr<std::vector<Unembedded>> ReadUnembedded(Transaction& txn, absl::string_view embedder, Lane lane,
                                                       int64_t limit);
absl::StatusOr<int64_t> CountUnembedded(Transaction& txn, absl::string_view embedder);
absl::StatusOr<int64_t> CountUnembedded(Transaction& txn, const Scope& scope, absl::string_view embedder);
// Begins its own user write. Does nothing if the memory or its user has gone meanwhile.
absl::Status WriteVector(Transaction& txn, const Unembedded& source, absl::string_view embedder, const Vector& vector);

struct Announcement {
  absl::string_view embedder;
  absl::Time now;
  // A model that no replica has announced for this long is out of use.
  absl::Duration lease;
  // It is this replica's first.
  bool is_first = false;
};

// Says that a replica has a model, and returns the one that is to embed: of those in use, the last to come into use.
absl::StatusOr<std::string> AnnounceEmbedder(Transaction& txn, const Announcement& announcement);

}  // namespace contextd
