#include "service/cli/commands/archive.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "memory/store/archive.h"
#include "memory/store/open.h"
#include "memory/store/schema.h"
#include "memory/store/sqlite.h"

namespace contextd {
namespace {

UserKey Selection(const ArchiveOptions& options) {
  return {options.tenant.empty() && !options.user.empty() ? kDefaultTenant : options.tenant, options.user};
}

absl::Status CannotWrite(const std::string& file) {
  return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", file));
}

// `write` fills an empty file beside `file`, and returns a count. That takes its place only once it is whole, so a
// failure does not cost the one that was there before.
absl::StatusOr<int64_t> WriteWhole(const ArchiveOptions& options,
                                   absl::FunctionRef<absl::StatusOr<int64_t>(const std::string& partial)> write) {
  namespace fs = std::filesystem;
  const std::string& file = options.file;
  if (fs::exists(file) && !fs::is_regular_file(file)) return Invalid(file, " is not a regular file");
  const fs::path place = fs::weakly_canonical(fs::absolute(file));
  const fs::path store = fs::weakly_canonical(fs::absolute(options.store.data_dir) / "contextd.db");
  if (place.parent_path() == store.parent_path() && place.filename().string().starts_with("contextd.db"))
    return Invalid(file, " would replace the store itself");
  const std::string partial = file + ".partial";
  umask(S_IRWXG | S_IRWXO);
  if (!std::ofstream(partial, std::ios::binary)) return CannotWrite(file);
  const absl::Cleanup tidy = [&] { unlink(partial.c_str()); };
  ASSIGN_OR_RETURN(const int64_t count, write(partial));
  const int descriptor = open(partial.c_str(), O_RDONLY | O_CLOEXEC);
  const absl::Cleanup done = [&] { close(descriptor); };
  if (fsync(descriptor) != 0 || rename(partial.c_str(), file.c_str()) != 0) return CannotWrite(file);
  return count;
}

absl::StatusOr<int64_t> ExportToFile(Store& store, const ArchiveOptions& options) {
  return WriteWhole(options, [&](const std::string& partial) {
    std::ofstream out(partial, std::ios::binary);
    return ExportArchive(store, Selection(options), out);
  });
}

absl::Status CheckExists(const StoreOptions& store) {
  if (!store.url.empty() || HasSqlite(store.data_dir)) return absl::OkStatus();
  return absl::NotFoundError(absl::StrCat("--data_dir: ", store.data_dir, " holds no store"));
}

absl::StatusOr<Migrations> ReadMigrations(StoreOptions options) {
  options.migration = StoreOptions::Migration::kNever;
  ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, OpenStore(options));
  return store->Change(CallContext::InBackground(), CountMigrations);
}

}  // namespace

absl::Status MigrateStore(const MigrateOptions& options) {
  RETURN_IF_ERROR(CheckExists(options.store));
  ASSIGN_OR_RETURN(const Migrations found, ReadMigrations(options.store));
  if (found.applied == found.known) {
    std::cout << "the store is up to date, at migration " << found.known << "\n";
    return absl::OkStatus();
  }
  if (options.check)
    return absl::FailedPreconditionError(
        absl::StrCat("the store is at migration ", found.applied, " of ", found.known,
                     "; back it up first, since an earlier release will not start on it afterwards"));
  RETURN_IF_ERROR(OpenStore(options.store).status());
  std::cout << "migrated the store from " << found.applied << " to " << found.known << "\n";
  return absl::OkStatus();
}

absl::Status Export(const ArchiveOptions& options) {
  RETURN_IF_ERROR(CheckExists(options.store));
  ASSIGN_OR_RETURN(const Migrations found, ReadMigrations(options.store));
  if (found.applied < found.known)
    return absl::FailedPreconditionError(
        "the store is of an earlier release; export it with that one, or run `contextd migrate` first");
  ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, OpenStore(options.store));
  ASSIGN_OR_RETURN(const int64_t rows, options.file == "-" ? ExportArchive(*store, Selection(options), std::cout)
                                                           : ExportToFile(*store, options));
  std::cerr << "exported " << Grouped(rows) << " rows\n";
  return absl::OkStatus();
}

absl::Status Backup(const ArchiveOptions& options) {
  if (!options.store.url.empty())
    return Invalid("--store: a backup is of SQLite; for PostgreSQL, use pg_dump or `contextd export`");
  RETURN_IF_ERROR(CheckExists(options.store));
  const auto copy = [&](const std::string& partial) -> absl::StatusOr<int64_t> {
    RETURN_IF_ERROR(CopySqlite(options.store.data_dir, partial));
    return std::filesystem::file_size(partial);
  };
  ASSIGN_OR_RETURN(const int64_t bytes, WriteWhole(options, copy));
  std::cerr << "copied " << Grouped(bytes) << " bytes\n";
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
