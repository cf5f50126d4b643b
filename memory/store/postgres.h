#pragma once

#include <memory>
#include <string>

#include "memory/store/store.h"

namespace contextd {

// Opens a database, migrated, with a pool of at most `connections`. A connection that breaks fails its transaction with
// UNAVAILABLE, and is replaced when one is next needed. The URL may name a pooler in transaction mode.
absl::StatusOr<std::unique_ptr<Store>> OpenPostgres(const std::string& url, int connections);

}  // namespace contextd
