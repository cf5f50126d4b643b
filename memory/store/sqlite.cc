#include "memory/store/sqlite.h"

#include <sqlite3.h>

#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/mutex.h"
#include "memory/store/schema.h"

namespace contextd {
namespace {

constexpr const char* kFileName = "contextd.db";
constexpr size_t kIdleReaders = 8;
constexpr int kBusyMilliseconds = 5000;

class SqliteRow : public Row {
 public:
  explicit SqliteRow(sqlite3_stmt* statement) : statement_(statement) {}

  int64_t Int(int column) const override { return sqlite3_column_int64(statement_, column); }
  absl::string_view Bytes(int column) const override {
    const void* bytes = sqlite3_column_blob(statement_, column);
    return {static_cast<const char*>(bytes), static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  sqlite3_stmt* statement_;
};

int Bind(sqlite3_stmt* statement, int index, const Value& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) return sqlite3_bind_int64(statement, index, *number);
  const auto* blob = std::get_if<Blob>(&value);
  const absl::string_view bytes = blob != nullptr ? blob->bytes : std::get<absl::string_view>(value);
  const char* data = bytes.empty() ? "" : bytes.data();  // A null pointer would bind NULL.
  return blob != nullptr ? sqlite3_bind_blob64(statement, index, data, bytes.size(), SQLITE_STATIC)
                         : sqlite3_bind_text64(statement, index, data, bytes.size(), SQLITE_STATIC, SQLITE_UTF8);
}

// Used by one thread at a time.
class Connection : public Transaction {
 public:
  static absl::StatusOr<std::unique_ptr<Connection>> Open(const std::filesystem::path& file) {
    auto connection = std::make_unique<Connection>();
    sqlite3* db = nullptr;
    const int code =
        sqlite3_open_v2(file.c_str(), &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
    connection->db_.reset(db);
    if (code != SQLITE_OK) return connection->Error(code);
    sqlite3_busy_timeout(db, kBusyMilliseconds);
    return connection;
  }

  absl::Status Query(absl::string_view sql, absl::Span<const Value> parameters, RowReader each) override {
    ASSIGN_OR_RETURN(sqlite3_stmt* const statement, Prepare(sql));
    const absl::Cleanup reset = [statement] { sqlite3_reset(statement); };
    int index = 0;
    for (const Value& parameter : parameters) {
      if (const int code = Bind(statement, ++index, parameter); code != SQLITE_OK) return Error(code);
    }
    int code = 0;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) RETURN_IF_ERROR(each(SqliteRow(statement)));
    return code == SQLITE_DONE ? absl::OkStatus() : Error(code);
  }

  // May be called from any thread.
  void Interrupt() { sqlite3_interrupt(db_.get()); }

  bool in_transaction() const { return sqlite3_get_autocommit(db_.get()) == 0; }

 private:
  struct Closer {
    void operator()(sqlite3* db) const { sqlite3_close(db); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };

  absl::StatusOr<sqlite3_stmt*> Prepare(absl::string_view sql) {
    if (const auto found = statements_.find(sql); found != statements_.end()) return found->second.get();
    sqlite3_stmt* statement = nullptr;
    const int code =
        sqlite3_prepare_v2(db_.get(), absl::StrReplaceAll(sql, {{"$", "?"}}).c_str(), -1, &statement, nullptr);
    if (code != SQLITE_OK) return Error(code);
    statements_[sql].reset(statement);
    return statement;
  }

  absl::Status Error(int code) const {
    const std::string message = absl::StrCat("SQLite: ", sqlite3_errmsg(db_.get()));
    switch (code) {
      case SQLITE_FULL:
        return absl::ResourceExhaustedError(
            absl::StrCat(message, "; nothing was stored. Free space in the data folder"));
      case SQLITE_CORRUPT:
      case SQLITE_NOTADB:
        return absl::DataLossError(absl::StrCat(message, "; restore the data folder from a backup"));
      case SQLITE_INTERRUPT:
        return absl::UnavailableError("the server is stopping");
      case SQLITE_BUSY:
      case SQLITE_CANTOPEN:
      case SQLITE_IOERR:
      case SQLITE_READONLY:
        return absl::UnavailableError(absl::StrCat(message, "; check the data folder's free space and permissions"));
      default:
        return absl::InternalError(message);
    }
  }

  std::unique_ptr<sqlite3, Closer> db_;
  absl::flat_hash_map<std::string, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

class SqliteStore : public Store {
 public:
  SqliteStore(std::filesystem::path file, std::unique_ptr<Connection> writer)
      : file_(std::move(file)), writer_(std::move(writer)) {}

  absl::Status Read(const CallContext& call, Work work) override {
    RETURN_IF_ERROR(call.Check());
    ASSIGN_OR_RETURN(std::unique_ptr<Connection> reader, TakeReader());
    RETURN_IF_ERROR(reader->Run("BEGIN", {}));
    const absl::Status status = work(*reader);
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
      while (committing_ && !job.done) committed_.Wait(&queue_mutex_);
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
  // Only a scrub is slow, and an interrupted writer would close without moving its log into the file.
  void Stop() override {
    if (scrubbing_) writer_->Interrupt();
  }

  // Writers wait meanwhile. secure_delete misses the copies that splitting a page leaves, so the file is written again
  // and its log emptied.
  absl::Status Scrub(const CallContext& /*call*/) override {
    {
      const absl::MutexLock lock(&queue_mutex_);
      while (committing_) committed_.Wait(&queue_mutex_);
      committing_ = true;
    }
    scrubbing_ = true;
    const absl::Cleanup release = [this] {
      scrubbing_ = false;
      const absl::MutexLock lock(&queue_mutex_);
      committing_ = false;
      committed_.SignalAll();
    };
    RETURN_IF_ERROR(writer_->Run("VACUUM", {}));
    ASSIGN_OR_RETURN(const int64_t blocked, writer_->Number("PRAGMA wal_checkpoint(TRUNCATE)", {}));
    return blocked == 0 ? absl::OkStatus()
                        : absl::UnavailableError("SQLite: a long read keeps the log from being emptied");
  }

 private:
  struct Job {
    Work work;
    absl::Status status;
    bool done = false;
  };

  absl::StatusOr<std::unique_ptr<Connection>> TakeReader() {
    const absl::MutexLock lock(&readers_mutex_);
    if (readers_.empty()) return Connection::Open(file_);
    std::unique_ptr<Connection> reader = std::move(readers_.back());
    readers_.pop_back();
    return reader;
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

  std::atomic<bool> scrubbing_ = false;
  absl::Mutex queue_mutex_;
  absl::CondVar committed_;
  std::vector<Job*> queue_ ABSL_GUARDED_BY(queue_mutex_);
  bool committing_ ABSL_GUARDED_BY(queue_mutex_) = false;

  absl::Mutex readers_mutex_;
  std::vector<std::unique_ptr<Connection>> readers_ ABSL_GUARDED_BY(readers_mutex_);
};

}  // namespace

bool HasSqlite(const std::filesystem::path& folder) { return std::filesystem::exists(folder / kFileName); }

absl::StatusOr<std::unique_ptr<Store>> OpenSqlite(const std::filesystem::path& folder) {
  std::error_code error;
  if (std::filesystem::create_directories(folder, error)) {
    std::filesystem::permissions(folder, std::filesystem::perms::owner_all, error);
  }
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot create ", folder.string()));
  const std::filesystem::path file = folder / kFileName;
  ASSIGN_OR_RETURN(std::unique_ptr<Connection> writer, Within(file.string(), Connection::Open(file)));
  for (const char* pragma : {"PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL", "PRAGMA secure_delete = ON",
                             "PRAGMA journal_size_limit = 16777216"}) {
    RETURN_IF_ERROR(Within(file.string(), writer->Run(pragma, {})));
  }
  auto store = std::make_unique<SqliteStore>(file, std::move(writer));
  RETURN_IF_ERROR(Within(file.string(), store->Write(CallContext::InBackground(),
                                                     [](Transaction& txn) { return Migrate(txn, "BINARY"); })));
  return store;
}

}  // namespace contextd
