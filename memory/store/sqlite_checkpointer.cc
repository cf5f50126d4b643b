#include "memory/store/sqlite_checkpointer.h"

#include <algorithm>
#include <utility>

namespace contextd {
namespace {

// The log is moved once it has so many pages.
constexpr int kLongLog = 1000;
// It starts over only when all of it has been moved, which a thread beside a busy writer never achieves. So the writer
// moves the rest itself, if that is short or the log has grown far too long.
constexpr int kShortRest = 100;
constexpr int kLongestLog = 32'000;

}  // namespace

absl::StatusOr<int> MoveLog(SqliteConnection& mover, SqliteConnection& holder) {
  RETURN_IF_ERROR(holder.Run("BEGIN", {}));
  absl::Status status = holder.Run("PRAGMA schema_version", {});
  int moved = 0;
  if (status.ok()) sqlite3_wal_checkpoint_v2(mover.handle(), "main", SQLITE_CHECKPOINT_PASSIVE, nullptr, &moved);
  status.Update(holder.Run("ROLLBACK", {}));
  RETURN_IF_ERROR(status);
  return std::max(moved, 0);
}

SqliteCheckpointer::SqliteCheckpointer(SqliteConnection& writer, std::unique_ptr<SqliteConnection> own,
                                       std::unique_ptr<SqliteConnection> holder)
    : writer_(writer), own_(std::move(own)), holder_(std::move(holder)), thread_([this] { Run(); }) {
  const auto hook = [](void* self, sqlite3* /*db*/, const char* /*name*/, int pages) {
    static_cast<SqliteCheckpointer*>(self)->OnCommit(pages);
    return SQLITE_OK;
  };
  sqlite3_wal_hook(writer_.handle(), hook, this);
}

SqliteCheckpointer::~SqliteCheckpointer() {
  sqlite3_wal_hook(writer_.handle(), nullptr, nullptr);
  {
    const absl::MutexLock lock(&mutex_);
    due_ = stopping_ = true;
  }
  thread_.join();
}

void SqliteCheckpointer::OnCommit(int pages) {
  {
    const absl::MutexLock lock(&mutex_);
    if (pages < std::max(moved_, kLongLog)) moved_ = 0;
    if (pages < kLongLog || due_) return;
    due_ = pages - std::exchange(moved_, 0) > kShortRest && pages < kLongestLog;
    if (due_) return;
  }
  MoveLog(writer_, *holder_).IgnoreError();
}

void SqliteCheckpointer::Run() {
  while (true) {
    {
      const absl::MutexLock lock(&mutex_, absl::Condition(&due_));
      if (stopping_) return;
    }
    const int moved = MoveLog(*own_, *holder_).value_or(0);
    const absl::MutexLock lock(&mutex_);
    moved_ = moved;
    due_ = stopping_;
  }
}

}  // namespace contextd
