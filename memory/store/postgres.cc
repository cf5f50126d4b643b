#include "memory/store/postgres.h"

#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/synchronization/mutex.h"
#include "memory/store/postgres_connection.h"
#include "memory/store/schema.h"
#include "memory/store/tables/erasure.h"
#include "memory/store/tables/sql.h"

namespace contextd {
namespace {

constexpr absl::Duration kPatience = absl::Seconds(30);
constexpr absl::Duration kLongestWaitForPool = absl::Seconds(5);
constexpr absl::Duration kBetweenUpgrades = absl::Milliseconds(500);
constexpr absl::Duration kBetweenChecks = absl::Milliseconds(20);

class PostgresStore : public Store {
 public:
  PostgresStore(std::string url, int connections) : url_(std::move(url)), free_(connections) {}
  ~PostgresStore() override { stopped_ = true; }

  absl::Status Read(const CallContext& call, Work work) override {
    return Transact(call, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", kPatience, work);
  }
  absl::Status Write(const CallContext& call, Work work) override {
    return Transact(call, kBeginWrite, kPatience, work);
  }

  absl::Status WriteAtLength(const CallContext& call, Work work) override {
    return Transact(call, kBeginWrite, absl::InfiniteDuration(), work);
  }

  bool shared() const override { return true; }

  absl::Status Claim(const CallContext& call, absl::string_view name, absl::FunctionRef<absl::Status()> work) override {
    return Write(call, [&](Transaction& txn) -> absl::Status {
      ASSIGN_OR_RETURN(const int64_t ours, txn.Number("SELECT pg_try_advisory_xact_lock" LOCK_NAMED, {name}));
      return ours != 0 ? work() : absl::OkStatus();
    });
  }

  // VACUUM FULL would overwrite more, but it stops every replica while it runs.
  absl::Status Scrub(const CallContext& call) override {
    return Borrow(call, absl::InfiniteDuration(), [](PostgresConnection& txn) {
      const absl::Status status = txn.Number("VACUUM " + TablesOfUsers(), {}).status();
      if (absl::IsDeadlineExceeded(status) || absl::IsCancelled(status)) txn.Cancel();
      return status;
    });
  }

  void Stop() override { stopped_ = true; }

  // Replicas that start together take turns.
  absl::Status Upgrade() {
    const auto migrate = [](Transaction& txn) -> absl::Status {
      RETURN_IF_ERROR(txn.Run("SET LOCAL lock_timeout = 0", {}));
      RETURN_IF_ERROR(txn.Run("SELECT pg_advisory_xact_lock" LOCK_NAMED, {"migrate"}));
      return Migrate(txn, SqlDialect::kPostgres);
    };
    return Borrow(CallContext::InBackground(), absl::InfiniteDuration(),
                  [&](PostgresConnection& txn) { return Commit(txn, kBeginWrite, migrate); });
  }

  // Until it succeeds, every transaction fails with the latest cause.
  void KeepUpgrading(const absl::Status& cause) {
    const auto set = [this](const absl::Status& status) {
      const absl::MutexLock lock(&mutex_);
      unmigrated_ = status.ok() ? status : absl::UnavailableError(status.message());
      return status.ok();
    };
    set(cause);
    upgrader_ = std::jthread([this, set] {
      while (!stopped_ && !set(Upgrade())) absl::SleepFor(kBetweenUpgrades);
    });
  }

 private:
  static constexpr absl::string_view kBeginWrite = "BEGIN ISOLATION LEVEL READ COMMITTED";

  static absl::Status Commit(PostgresConnection& txn, absl::string_view begin, Work work) {
    RETURN_IF_ERROR(txn.Begin(begin));
    absl::Status status = work(txn);
    status.Update(txn.Number(status.ok() ? "COMMIT" : "ROLLBACK", {}).status());
    return status;
  }

  absl::Status Transact(const CallContext& call, absl::string_view begin, absl::Duration patience, Work work) {
    if (const absl::MutexLock lock(&mutex_); !unmigrated_.ok()) return unmigrated_;
    return Borrow(call, patience, [&](PostgresConnection& txn) { return Commit(txn, begin, work); });
  }

  absl::Status Borrow(const CallContext& call, absl::Duration patience,
                      absl::FunctionRef<absl::Status(PostgresConnection&)> work) {
    ASSIGN_OR_RETURN(std::unique_ptr<PostgresConnection> connection, TakePlace(call));
    const absl::Cleanup give_back = [&] {
      if (connection) connection->call = nullptr;
      if (connection && !connection->IsUsable()) connection->HangUp();
      const absl::MutexLock lock(&mutex_);
      // One that has hung up is taken last.
      if (connection) idle_.insert(connection->has_hung_up() ? idle_.begin() : idle_.end(), std::move(connection));
      ++free_;
    };
    if (!connection || !connection->IsUsable()) {
      if (connection) RETURN_IF_ERROR(connection->AwaitClose(call));
      connection.reset();
      ASSIGN_OR_RETURN(connection, PostgresConnection::Open(url_, stopped_, call));
    }
    connection->patience = patience;
    connection->call = &call;
    return work(*connection);
  }

  // Null if the place has no connection yet.
  absl::StatusOr<std::unique_ptr<PostgresConnection>> TakePlace(const CallContext& call) {
    for (const absl::Time start = absl::Now(); absl::Now() - start < kLongestWaitForPool;) {
      RETURN_IF_ERROR(call.Check());
      if (stopped_) return absl::UnavailableError("the server is stopping");
      const absl::MutexLock lock(&mutex_);
      if (!mutex_.AwaitWithTimeout(absl::Condition(+[](int* free) { return *free > 0; }, &free_), kBetweenChecks))
        continue;
      --free_;
      if (idle_.empty()) return nullptr;
      std::unique_ptr<PostgresConnection> connection = std::move(idle_.back());
      idle_.pop_back();
      return connection;
    }
    return absl::UnavailableError("PostgreSQL: every connection is busy; see --store_connections");
  }

  const std::string url_;
  std::atomic<bool> stopped_ = false;
  absl::Mutex mutex_;
  int free_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<PostgresConnection>> idle_ ABSL_GUARDED_BY(mutex_);
  absl::Status unmigrated_ ABSL_GUARDED_BY(mutex_);
  std::jthread upgrader_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> OpenPostgres(const StoreOptions& options) {
  using enum StoreOptions::Migration;
  auto store = std::make_unique<PostgresStore>(options.url, options.connections);
  absl::Status status = options.migration == kNever ? absl::OkStatus() : store->Upgrade();
  if (status.ok()) return store;
  // A wrong password or a newer schema will not pass by itself.
  const bool away = (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status)) &&
                    options.migration == kWhenReached && !PostgresConnection::IsRefused(options.url);
  if (!away) return status;
  store->KeepUpgrading(status);
  return store;
}

}  // namespace contextd
