#include "memory/store/sqlite_wiping.h"

#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <vector>

#include "absl/time/clock.h"
#include "absl/types/span.h"
#include "base/status.h"

// The offsets here are those of https://sqlite.org/fileformat.html.

namespace contextd {
namespace {

using Bytes = absl::Span<const uint8_t>;

// Overflow and free-list pages start with a page number. Below 2^25, its first byte is that of no b-tree page.
constexpr size_t kMostPages = 1 << 24;
constexpr int kCheckpointLock = 1;
constexpr int kPagesAtOnce = 256;

size_t BigEndian(Bytes bytes, size_t at, size_t size) {
  size_t number = 0;
  for (const uint8_t byte : bytes.subspan(at, size)) number = (number << 8) | byte;
  return number;
}

// 0 if the file's pages cannot be wiped.
int PageSize(sqlite3_file* file) {
  std::array<uint8_t, 100> header{};
  if (file->pMethods->xRead(file, header.data(), header.size(), 0) != SQLITE_OK) return 0;
  const bool auto_vacuum = BigEndian(header, 52, 4) != 0;
  const auto size = static_cast<int>(BigEndian(header, 16, 2));
  return auto_vacuum || BigEndian(header, 28, 4) > kMostPages ? 0 : size == 1 ? 1 << 16 : size;
}

// Between a b-tree page's list of cells and the cells themselves. Empty if that is all zeros, or for another page.
Bytes Leftovers(Bytes page) {
  const bool interior = page[0] == 2 || page[0] == 5;
  if (!interior && page[0] != 10 && page[0] != 13) return {};
  const size_t start = (interior ? 12 : 8) + (2 * BigEndian(page, 3, 2));
  const size_t end = BigEndian(page, 5, 2) == 0 ? 1 << 16 : BigEndian(page, 5, 2);
  if (start > end || end > page.size()) return {};
  const Bytes unused = page.subspan(start, end - start);
  return std::ranges::any_of(unused, [](uint8_t byte) { return byte != 0; }) ? unused : Bytes();
}

// The system's methods for a database file, but for writing.
struct Methods : sqlite3_io_methods {
  decltype(xWrite) plain_write;
};

int Write(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
  const auto write = static_cast<const Methods*>(file->pMethods)->plain_write;
  const Bytes page(static_cast<const uint8_t*>(data), size);
  const Bytes leftovers = offset > 0 && size >= 512 && offset % size == 0 ? Leftovers(page) : Bytes();
  if (leftovers.empty() || PageSize(file) != size) return write(file, data, size, offset);
  std::vector<uint8_t> wiped(page.begin(), page.end());
  std::fill_n(wiped.begin() + (leftovers.data() - page.data()), leftovers.size(), 0);
  return write(file, wiped.data(), size, offset);
}

int Open(sqlite3_vfs* /*own*/, const char* name, sqlite3_file* file, int flags, int* granted) {
  sqlite3_vfs* system = sqlite3_vfs_find(nullptr);
  const int code = system->xOpen(system, name, file, flags, granted);
  if (code != SQLITE_OK || (flags & SQLITE_OPEN_MAIN_DB) == 0) return code;
  static const Methods kMethods = [&] {
    Methods methods{*file->pMethods, file->pMethods->xWrite};
    methods.xWrite = Write;
    return methods;
  }();
  file->pMethods = &kMethods;
  return code;
}

sqlite3_file* FileOf(sqlite3* db) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  return file;
}

}  // namespace

const char* WipingFileSystem() {
  static sqlite3_vfs* const kOwn = [] {
    static sqlite3_vfs own = *sqlite3_vfs_find(nullptr);
    own.zName = "wiping";
    own.xOpen = Open;
    sqlite3_vfs_register(&own, /*makeDflt=*/0);
    return &own;
  }();
  return kOwn->zName;
}

bool CanWipe(sqlite3* db) { return PageSize(FileOf(db)) > 0; }

// Only a checkpoint writes to the file, so that is all that must wait. A reader sees no change in what it uses.
absl::Status WipeWholeFile(sqlite3* db, absl::FunctionRef<absl::Status()> go_on) {
  sqlite3_file* file = FileOf(db);
  const sqlite3_io_methods& io = *file->pMethods;
  const int size = PageSize(file);
  std::vector<uint8_t> page(size);
  int code = SQLITE_OK;
  for (sqlite3_int64 offset = size; code == SQLITE_OK; absl::SleepFor(absl::Milliseconds(1))) {
    RETURN_IF_ERROR(go_on());
    if (io.xShmLock(file, kCheckpointLock, 1, SQLITE_SHM_LOCK | SQLITE_SHM_EXCLUSIVE) != SQLITE_OK) continue;
    for (int done = 0; done < kPagesAtOnce && code == SQLITE_OK; ++done, offset += size) {
      code = io.xRead(file, page.data(), size, offset);
      if (code == SQLITE_OK && !Leftovers(page).empty()) code = io.xWrite(file, page.data(), size, offset);
    }
    io.xShmLock(file, kCheckpointLock, 1, SQLITE_SHM_UNLOCK | SQLITE_SHM_EXCLUSIVE);
  }
  if (code == SQLITE_IOERR_SHORT_READ) code = io.xSync(file, SQLITE_SYNC_FULL);
  return code == SQLITE_OK ? absl::OkStatus() : absl::UnavailableError(absl::StrCat("SQLite: ", sqlite3_errstr(code)));
}

}  // namespace contextd
