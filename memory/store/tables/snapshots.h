#pragma once

#include "base/memory_file.h"
#include "memory/store/tables/users.h"

namespace contextd {

// Saved graphs, one for each large scope. They only save time: a missing or damaged one is built again. Each is read
// and written in parts, a transaction for each, so a crash may leave a damaged one.

// Whose vectors a cached index or a graph holds.
struct Origin {
  bool operator==(const Origin&) const = default;

  int64_t generation = 0;
  int64_t lineage = 0;
  std::string embedder;
};

// Adds nothing to `graph` unless there is one of `embedder`'s vectors.
absl::Status ReadSnapshot(const CallContext& call, Store& store, const Scope& scope, absl::string_view embedder,
                          MemoryFile& graph);
// Does nothing unless the user is still of that origin, and has deleted nothing since `revision`, so that no vector
// comes back.
absl::Status WriteSnapshot(const CallContext& call, Store& store, const Scope& scope, const Origin& origin,
                           int64_t revision, absl::string_view graph);

}  // namespace contextd
