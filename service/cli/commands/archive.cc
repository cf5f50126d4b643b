#include "service/cli/commands/archive.h"

#include <sys/stat.h>

#include <fstream>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "memory/store/archive.h"
#include "memory/store/open.h"
#include "memory/store/sqlite.h"

namespace contextd {
namespace {

UserKey Selection(const ArchiveOptions& options) {
  return {options.tenant.empty() && !options.user.empty() ? kDefaultTenant : options.tenant, options.user};
}

// The file appears only once it is whole, so a failure does not cost the export that was there before.
absl::StatusOr<int64_t> ExportToFile(Store& store, const ArchiveOptions& options) {
  const std::string partial = options.file + ".partial";
  std::error_code error;
  umask(S_IRWXG | S_IRWXO);
  std::ofstream out(partial, std::ios::binary);
  if (!out) return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", options.file));
  const absl::Cleanup tidy = [&] { std::filesystem::remove(partial, error); };
  ASSIGN_OR_RETURN(const int64_t rows, ExportArchive(store, Selection(options), out));
  std::filesystem::rename(partial, options.file, error);
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot write ", options.file));
  return rows;
}

}  // namespace

absl::Status Export(const ArchiveOptions& options) {
  if (options.store.url.empty() && !HasSqlite(options.store.data_dir))
    return absl::NotFoundError(absl::StrCat("--data_dir: ", options.store.data_dir, " holds no store"));
  ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, OpenStore(options.store));
  if (std::filesystem::exists(options.file) && !std::filesystem::is_regular_file(options.file)) {
    return Invalid(options.file, " is not a regular file; leave it out to write to standard output");
  }
  ASSIGN_OR_RETURN(const int64_t rows, options.file == "-" ? ExportArchive(*store, Selection(options), std::cout)
                                                           : ExportToFile(*store, options));
  std::cerr << "exported " << Grouped(rows) << " rows\n";
  return absl::OkStatus();
}

absl::Status Import(const ArchiveOptions& options) {
  std::ifstream file(options.file == "-" ? "/dev/stdin" : options.file, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", options.file));
  ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, OpenStore(options.store));
  ASSIGN_OR_RETURN(const int64_t rows, Within(options.file + ": nothing was imported", ImportArchive(*store, file)));
  std::cerr << "imported " << Grouped(rows) << " rows\n";
  return absl::OkStatus();
}

}  // namespace contextd
