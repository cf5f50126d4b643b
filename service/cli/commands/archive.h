#pragma once

#include <string>

#include "absl/status/status.h"
#include "memory/store/options.h"

namespace contextd {

// The commands that work on a whole store. They open the store themselves, whether or not a server is using it.

struct ArchiveOptions {
  StoreOptions store;
  // "-": standard output or input.
  std::string file = "-";
  // For an export. With neither, the whole store. A user alone is of the default tenant.
  std::string tenant;
  std::string user;
};

struct MigrateOptions {
  StoreOptions store;
  // Changes nothing, and fails if a migration is due.
  bool check = false;
};

absl::Status MigrateStore(const MigrateOptions& options);
absl::Status Export(const ArchiveOptions& options);
absl::Status Import(const ArchiveOptions& options);
absl::Status Backup(const ArchiveOptions& options);

}  // namespace contextd
