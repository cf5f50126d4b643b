#include "memory/store/sqlite.h"

#include <sys/stat.h>

#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "memory/store/schema.h"
#include "memory/store/sqlite_checkpointer.h"
#include "memory/store/sqlite_connection.h"
#include "memory/store/sqlite_wiping.h"

namespace contextd {
namespace {

constexpr const char* kFileName = "contextd.db";
constexpr size_t kIdleReaders = 8;
constexpr absl::Duration kBetweenChecks = absl::Milliseconds(10);
// Emptying the log waits for readers, and writers wait for that. So it tries briefly, again and again.
constexpr int kTruncateMilliseconds = 10;
constexpr absl::Duration kBetweenTruncations = absl::Milliseconds(100);
constexpr int kMostTruncations = 50;

using Connection = SqliteConnection;

class SqliteStore : public Store {
 public:
  SqliteStore(std::filesystem::path file, std::unique_ptr<Connection> writer, std::unique_ptr<Connection> mover,
              std::unique_ptr<Connection> holder)
      : file_(std::move(file)),
        writer_(std::move(writer)),
        checkpointer_(*writer_, std::move(mover), std::move(holder)) {}

  absl::Status Read(const CallContext& call, Work work) override {
    RETURN_IF_ERROR(call.Check());
    ASSIGN_OR_RETURN(std::unique_ptr<Connection> reader, TakeReader());
    RETURN_IF_ERROR(reader->Run("BEGIN", {}));
    reader->call = &call;
    const absl::Status status = work(*reader);
    reader->call = nullptr;
    if (reader->Run("ROLLBACK", {}).ok()) {
      const absl::MutexLock lock(&readers_mutex_);
      if (readers_.size() < kIdleReaders) readers_.push_back(std::move(reader));
    }
    return status;
  }

  absl::Status Write(const CallContext& call, Work work) override {
    RETURN_IF_ERROR(call.Check());
    Job job{.work = work};
    std::vector<Job*> batch;
    {
      const absl::MutexLock lock(&queue_mutex_);
      queue_.push_back(&job);
      while (committing_ && !job.done) {
        if (!committed_.WaitWithTimeout(&queue_mutex_, kBetweenChecks)) continue;
        if (absl::Status ended = call.Check(); !ended.ok() && std::erase(queue_, &job) > 0) return ended;
      }
      if (job.done) return job.status;
      committing_ = true;
      batch.swap(queue_);
    }
    const absl::Status status = Commit(batch);
    if (writer_->in_transaction()) writer_->Run("ROLLBACK", {}).IgnoreError();
    const absl::MutexLock lock(&queue_mutex_);
    for (Job* member : batch) {
      if (!status.ok()) member->status = status;
      member->done = true;
    }
    committing_ = false;
    committed_.SignalAll();
    return job.status;
  }

  bool shared() const override { return false; }
  absl::Status Claim(const CallContext& /*call*/, absl::string_view /*name*/,
                     absl::FunctionRef<absl::Status()> work) override {
    return work();
  }
  void Stop() override { stopped_ = true; }

  // Deleting has zeroed the rows, and moving the log into the file wipes their copies. What is left is to empty the
  // log.
  absl::Status Scrub(const CallContext& call) override {
    ASSIGN_OR_RETURN(const std::unique_ptr<Connection> own, Connection::Open(file_));
    RETURN_IF_ERROR(WipeOnce(call, *own));
    ASSIGN_OR_RETURN(const std::unique_ptr<Connection> holder, TakeReader());
    // This kind of checkpoint holds the writer's lock, so no log is reset beside it.
    const auto truncate = [&](Transaction& txn) -> absl::Status {
      sqlite3_busy_timeout(writer_->handle(), kTruncateMilliseconds);
      const absl::StatusOr<int64_t> blocked = txn.Number("PRAGMA wal_checkpoint(TRUNCATE)", {});
      sqlite3_busy_timeout(writer_->handle(), Connection::kBusyMilliseconds);
      // Its cached pages are not wiped, and would go into the log again.
      sqlite3_db_release_memory(writer_->handle());
      return blocked.value_or(0) == 0 ? blocked.status() : absl::AbortedError("blocked");
    };
    for (int tried = 0; tried < kMostTruncations; ++tried, absl::SleepFor(kBetweenTruncations)) {
      RETURN_IF_ERROR(GoesOn(call));
      RETURN_IF_ERROR(MoveLog(*own, *holder).status());
      if (absl::Status status = Alone(call, truncate); !absl::IsAborted(status)) return status;
    }
    return absl::UnavailableError("SQLite: a long read, such as a backup's, keeps the log from being emptied");
  }

 private:
  struct Job {
    Work work;
    absl::Status status;
    bool done = false;
  };

  absl::StatusOr<std::unique_ptr<Connection>> TakeReader() {
    if (const absl::MutexLock lock(&readers_mutex_); !readers_.empty()) {
      std::unique_ptr<Connection> reader = std::move(readers_.back());
      readers_.pop_back();
      return reader;
    }
    return Connection::Open(file_);
  }

  absl::Status GoesOn(const CallContext& call) const {
    return stopped_ ? absl::UnavailableError("the server is stopping") : call.Check();
  }

  // Runs `work` on the writer, outside any transaction.
  absl::Status Alone(const CallContext& call, Work work) {
    {
      const absl::MutexLock lock(&queue_mutex_);
      while (committing_) {
        RETURN_IF_ERROR(GoesOn(call));
        committed_.WaitWithTimeout(&queue_mutex_, kBetweenChecks);
      }
      committing_ = true;
    }
    const absl::Status status = work(*writer_);
    const absl::MutexLock lock(&queue_mutex_);
    committing_ = false;
    committed_.SignalAll();
    return status;
  }

  // Release 1 and other programs do not wipe. The file's user_version is its inode's number once it has been wiped, so
  // a copy is wiped again.
  absl::Status WipeOnce(const CallContext& call, Connection& own) {
    struct stat facts{};
    if (stat(file_.c_str(), &facts) != 0) return absl::ErrnoToStatus(errno, file_.string());
    const int64_t mark = 1 + static_cast<int64_t>(facts.st_ino % (1 << 30));
    ASSIGN_OR_RETURN(const int64_t marked, own.Number("PRAGMA user_version", {}));
    if (!CanWipe(own.handle())) return Alone(call, [](Transaction& txn) { return txn.Run("VACUUM", {}); });
    if (marked == mark) return absl::OkStatus();
    RETURN_IF_ERROR(WipeWholeFile(own.handle(), [&] { return GoesOn(call); }));
    return Write(call, [&](Transaction& txn) { return txn.Run(absl::StrCat("PRAGMA user_version = ", mark), {}); });
  }

  absl::Status Commit(const std::vector<Job*>& batch) {
    RETURN_IF_ERROR(writer_->Run("BEGIN IMMEDIATE", {}));
    if (batch.size() == 1) {  // A savepoint copies every page that is changed.
      RETURN_IF_ERROR(batch.front()->work(*writer_));
      return writer_->Run("COMMIT", {});
    }
    for (Job* job : batch) {
      RETURN_IF_ERROR(writer_->Run("SAVEPOINT job", {}));
      job->status = job->work(*writer_);
      if (!writer_->in_transaction()) return job->status;  // A disk error undid the whole batch.
      if (!job->status.ok()) RETURN_IF_ERROR(writer_->Run("ROLLBACK TO job", {}));
      RETURN_IF_ERROR(writer_->Run("RELEASE job", {}));
    }
    return writer_->Run("COMMIT", {});
  }

  const std::filesystem::path file_;
  const std::unique_ptr<Connection> writer_;  // Belongs to whoever set `committing_`.
  SqliteCheckpointer checkpointer_;

  std::atomic<bool> stopped_ = false;
  absl::Mutex queue_mutex_;
  absl::CondVar committed_;
  std::vector<Job*> queue_ ABSL_GUARDED_BY(queue_mutex_);
  bool committing_ ABSL_GUARDED_BY(queue_mutex_) = false;

  absl::Mutex readers_mutex_;
  std::vector<std::unique_ptr<Connection>> readers_ ABSL_GUARDED_BY(readers_mutex_);
};

// It comes before anything is written. SQLite gives the files that it makes later the store's own mode. A volume that
// has no modes, or a store of another owner, stays as it is.
void MakePrivate(const std::filesystem::path& file) {
  using std::filesystem::perms;
  std::error_code ignored;
  for (const char* ending : {"", "-wal", "-shm"}) {
    std::filesystem::permissions(file.string() + ending, perms::group_all | perms::others_all,
                                 std::filesystem::perm_options::remove, ignored);
  }
}

}  // namespace

absl::Status CopySqlite(const std::filesystem::path& folder, const std::filesystem::path& copy) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Connection> source, Connection::Open(folder / kFileName));
  RETURN_IF_ERROR(source->Run("PRAGMA synchronous = FULL", {}));
  return source->Run("VACUUM INTO $1", {std::filesystem::absolute(copy).native()});
}

bool HasSqlite(const std::filesystem::path& folder) { return std::filesystem::exists(folder / kFileName); }

absl::StatusOr<std::unique_ptr<Store>> OpenSqlite(const std::filesystem::path& folder,
                                                  StoreOptions::Migration migration) {
  std::error_code error;
  if (std::filesystem::create_directories(folder, error)) {
    std::filesystem::permissions(folder, std::filesystem::perms::owner_all, error);
  }
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot create ", folder.string()));
  const std::filesystem::path file = folder / kFileName;
  ASSIGN_OR_RETURN(std::unique_ptr<Connection> writer, Within(file.string(), Connection::Open(file)));
  MakePrivate(file);
  for (const char* pragma : {"PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL", "PRAGMA secure_delete = ON",
                             "PRAGMA journal_size_limit = 16777216"}) {
    RETURN_IF_ERROR(Within(file.string(), writer->Run(pragma, {})));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Connection> second, Connection::Open(file));
  ASSIGN_OR_RETURN(std::unique_ptr<Connection> third, Connection::Open(file));
  // A connection can make checkpoints only once it has read the file's mode.
  for (const char* pragma : {"PRAGMA journal_mode", "PRAGMA synchronous = FULL"})
    RETURN_IF_ERROR(second->Run(pragma, {}));
  auto store = std::make_unique<SqliteStore>(file, std::move(writer), std::move(second), std::move(third));
  if (migration == StoreOptions::Migration::kNever) return store;
  RETURN_IF_ERROR(Within(file.string(), store->Write(CallContext::InBackground(), [](Transaction& txn) {
    return Migrate(txn, SqlDialect::kSqlite);
  })));
  return store;
}

}  // namespace contextd
