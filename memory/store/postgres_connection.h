#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "memory/store/store.h"

struct pg_conn;
struct pg_result;

namespace contextd {

// One connection to PostgreSQL, for one thread at a time. Statements are pipelined: Run only queues one, and the next
// that has rows to read sends them all. After any failure it is of no more use.
class PostgresConnection : public Transaction {
 public:
  // A wait for the server ends after `patience`, with `call`, or once `stopped` is set.
  static absl::StatusOr<std::unique_ptr<PostgresConnection>> Open(const std::string& url,
                                                                  const std::atomic<bool>& stopped,
                                                                  const CallContext& opener);

  // Whether the server takes connections, but not this one.
  static bool IsRefused(const std::string& url);

  // Queues `begin`, and the settings of a transaction.
  absl::Status Begin(absl::string_view begin);
  absl::Status Run(absl::string_view sql, absl::Span<const Value> parameters) override;
  absl::Status Query(absl::string_view sql, absl::Span<const Value> parameters, RowReader each) override;
  absl::Status Scan(absl::string_view sql, absl::Span<const Value> parameters, RowReader each) override;

  int64_t lineage() const override { return lineage_; }

  // Between transactions: whether it has not failed, and the server has not hung up.
  bool IsUsable() const;
  // Has the server cancel whatever it is doing for this connection, and close it. It does not wait.
  void HangUp();
  // Asks the server to stop a statement that runs outside a transaction, where hanging up does not. It does not wait.
  void Cancel();
  bool has_hung_up() const { return hung_up_.has_value(); }
  // Waits a little for the server to close it, so that the server never has this connection beside the one that
  // replaces it.
  absl::Status AwaitClose(const CallContext& waiter);

  absl::Duration patience = absl::InfiniteDuration();
  // The call that has borrowed the connection, or null.
  const CallContext* call = nullptr;

 private:
  enum class Delivery : uint8_t { kAtOnce, kRowByRow };
  using Result = std::unique_ptr<pg_result, void (*)(pg_result*)>;

  PostgresConnection(pg_conn* connection, const std::atomic<bool>& stopped);

  // Waits for all that is queued, and gives the rows of the last statement.
  absl::Status Receive(Delivery delivery, RowReader each);
  // Null at the end of a statement's results.
  absl::StatusOr<Result> Next();
  absl::Status Fail(absl::Status status);

  const std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  const std::atomic<bool>& stopped_;
  // The name that each statement was prepared under.
  absl::flat_hash_map<std::string, std::string> names_;
  // A pooler may give each transaction to another session, so there statements are not prepared.
  bool pooled_ = true;
  int queued_ = 0;
  // The place in the queue of the statement that reads the lineage, from 1, or 0.
  int lineage_place_ = 0;
  int64_t lineage_ = 0;
  std::optional<absl::Time> hung_up_;
  absl::Status failure_;
};

}  // namespace contextd
