#pragma once

#include <optional>

#include "absl/time/time.h"
#include "memory/store/store.h"
#include "retrieval/index/vector.h"

namespace contextd {

// The vectors of tools, rules and examples, by a fingerprint of their text. They only save time.

absl::StatusOr<std::optional<Vector>> ReadTextVector(Transaction& txn, absl::string_view embedder, int64_t fingerprint);
absl::Status WriteTextVector(Transaction& txn, absl::string_view embedder, int64_t fingerprint, const Vector& vector,
                             absl::Time now);
absl::Status DeleteTextVectorsBefore(Transaction& txn, absl::Time time);

}  // namespace contextd
