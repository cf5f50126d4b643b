#pragma once

#include <string>

#include "memory/store/tables/users.h"

namespace contextd {

// Saved graphs, one for each large scope. They only save time: a missing or damaged one is built again.

// Empty unless there is one of `embedder`'s vectors.
absl::StatusOr<std::string> ReadSnapshot(Transaction& txn, const Scope& scope, absl::string_view embedder);

// Does nothing unless the user is still of that generation, so that an erased graph does not come back.
absl::Status WriteSnapshot(Transaction& txn, const Scope& scope, int64_t generation, absl::string_view embedder,
                           absl::string_view graph);

}  // namespace contextd
