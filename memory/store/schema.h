#pragma once

#include "memory/store/store.h"

namespace contextd {

// Brings a store to this release's schema. A store from a newer release is refused untouched. `by_bytes` is the
// database's name for the collation that orders text by its bytes.
absl::Status Migrate(Transaction& txn, absl::string_view by_bytes);

}  // namespace contextd
