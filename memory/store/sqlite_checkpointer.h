#pragma once

#include <memory>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "memory/store/sqlite_connection.h"

namespace contextd {

// Moves SQLite's write-ahead log into the database file on a thread of its own. Left to itself, SQLite does that
// inside a commit, and every other writer waits.
class SqliteCheckpointer {
 public:
  // `writer` must outlive it. `own` is another connection to the same file.
  SqliteCheckpointer(SqliteConnection& writer, std::unique_ptr<SqliteConnection> own);
  ~SqliteCheckpointer();

 private:
  // After each commit, on its thread. `pages` is the length of the log.
  void OnCommit(int pages);
  void Run();

  SqliteConnection& writer_;
  const std::unique_ptr<SqliteConnection> own_;
  absl::Mutex mutex_;
  // The thread has work, or is to stop.
  bool due_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  // The pages of the log that the thread's last pass moved.
  int moved_ ABSL_GUARDED_BY(mutex_) = 0;
  std::thread thread_;
};

}  // namespace contextd
