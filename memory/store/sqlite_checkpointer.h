#pragma once

#include <memory>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "memory/store/sqlite_connection.h"

namespace contextd {

// Moves what it can of the log into the file, and returns how many of its pages are there. `holder` is another
// connection, which reads meanwhile. Before 3.51.3, SQLite loses commits if a writer resets the log just as a
// checkpoint begins. A reader prevents that: if it uses the log none can reset it, and if not, no checkpoint can write
// the file.
absl::StatusOr<int> MoveLog(SqliteConnection& mover, SqliteConnection& holder);

// Moves SQLite's write-ahead log into the database file on a thread of its own. Left to itself, SQLite does that
// inside a commit, and every other writer waits.
class SqliteCheckpointer {
 public:
  // `writer` must outlive it. `own` and `holder` are other connections to the same file.
  SqliteCheckpointer(SqliteConnection& writer, std::unique_ptr<SqliteConnection> own,
                     std::unique_ptr<SqliteConnection> holder);
  ~SqliteCheckpointer();

 private:
  // After each commit, on its thread. `pages` is the length of the log.
  void OnCommit(int pages);
  void Run();

  SqliteConnection& writer_;
  const std::unique_ptr<SqliteConnection> own_;
  // The thread's while it has work, and otherwise the writer's.
  const std::unique_ptr<SqliteConnection> holder_;
  absl::Mutex mutex_;
  // The thread has work, or is to stop.
  bool due_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  // The pages of the log that the thread's last pass moved.
  int moved_ ABSL_GUARDED_BY(mutex_) = 0;
  std::thread thread_;
};

}  // namespace contextd
