#include "memory/store/open.h"

#include "memory/store/postgres.h"
#include "memory/store/sqlite.h"

namespace contextd {

absl::StatusOr<std::unique_ptr<Store>> OpenStore(const StoreOptions& options) {
  if (options.url.empty()) return OpenSqlite(options.data_dir, options.migration);
  if (!options.url.starts_with("postgresql://") && !options.url.starts_with("postgres://"))
    return Invalid("--store: must start with postgresql://; for SQLite, leave it out and set --data_dir");
  return Within("--store", OpenPostgres(options));
}

}  // namespace contextd
