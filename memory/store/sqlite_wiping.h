#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

struct sqlite3;

namespace contextd {

// SQLite's secure_delete zeroes a row where it stands, but not the copies that it left behind when pages were split
// or merged. Those lie in the unused middle of b-tree pages. Zeroing that whenever a page is written to the database
// file means that a purge never has to rewrite the file.

// The name of a file system for sqlite3_open_v2, which does so.
const char* WipingFileSystem();

// False for a file of over 2^24 pages (64 GB), or with auto_vacuum: there a b-tree page cannot be told by its bytes.
bool CanWipe(sqlite3* db);

// Wipes a file that something else wrote, in place and beside other readers and writers. `db` is in WAL mode, has read
// something, and is in no transaction. It stops if `go_on` fails.
absl::Status WipeWholeFile(sqlite3* db, absl::FunctionRef<absl::Status()> go_on);

}  // namespace contextd
