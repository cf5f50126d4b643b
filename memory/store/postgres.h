#pragma once

#include <memory>

#include "memory/store/options.h"
#include "memory/store/store.h"

namespace contextd {

// Opens a database, with a pool. A connection that breaks fails its transaction with
// UNAVAILABLE, and is replaced when one is next needed. The URL may name a pooler in transaction mode.
absl::StatusOr<std::unique_ptr<Store>> OpenPostgres(const StoreOptions& options);

}  // namespace contextd
