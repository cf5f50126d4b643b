#pragma once

#include "memory/store/store.h"

namespace contextd {

enum class SqlDialect : uint8_t { kSqlite, kPostgres };

struct Migrations {
  int64_t applied = 0;
  int64_t known = 0;
};

// It needs a transaction that may write. A store from a newer release is refused.
absl::StatusOr<Migrations> CountMigrations(Transaction& txn);

// Brings a store to this release's schema. A store from a newer release is refused untouched.
absl::Status Migrate(Transaction& txn, SqlDialect dialect);

}  // namespace contextd
