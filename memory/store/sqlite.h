#pragma once

#include <filesystem>
#include <memory>

#include "memory/store/options.h"
#include "memory/store/store.h"

namespace contextd {

// Opens or creates `<folder>/contextd.db`. Every commit is synced; writers that arrive while one is being
// synced share the next.
absl::StatusOr<std::unique_ptr<Store>> OpenSqlite(const std::filesystem::path& folder,
                                                  StoreOptions::Migration migration = StoreOptions::Migration::kAtOnce);

bool HasSqlite(const std::filesystem::path& folder);
// Writes the store in `folder`, as it is at one moment, to a new file. A running server goes on meanwhile.
absl::Status CopySqlite(const std::filesystem::path& folder, const std::filesystem::path& copy);

}  // namespace contextd
