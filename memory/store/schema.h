#pragma once

#include "memory/store/store.h"

namespace contextd {

enum class Dialect : uint8_t { kSqlite, kPostgres };

// Brings a store to this release's schema. A store from a newer release is refused untouched.
absl::Status Migrate(Transaction& txn, Dialect dialect);

}  // namespace contextd
