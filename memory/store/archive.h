#pragma once

#include <iosfwd>
#include <string>

#include "memory/keys.h"
#include "memory/store/store.h"

namespace contextd {

// A store as JSON Lines: a header, a line for each row, and a count that shows the file is whole. docs/memory.md lists
// what is left out. Both functions return the number of rows, and hold one in memory at a time.

// From one snapshot. `only` names a tenant and a user, a tenant, or neither.
absl::StatusOr<int64_t> ExportArchive(Store& store, const UserKey& only, std::ostream& out);

// All or nothing. A user, agent or knowledge base that the store already has is ALREADY_EXISTS.
absl::StatusOr<int64_t> ImportArchive(Store& store, std::istream& in);

}  // namespace contextd
