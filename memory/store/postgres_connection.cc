#include "memory/store/postgres_connection.h"

#include <endian.h>
#include <libpq-fe.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <thread>
#include <vector>

#include "absl/strings/ascii.h"

namespace contextd {
namespace {

constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr Oid kText = 25;
constexpr int kBinary = 1;
constexpr int kPollMilliseconds = 20;
constexpr absl::Duration kLongestGreeting = absl::Seconds(30);
constexpr absl::Duration kLongestClose = absl::Seconds(1);

// First the lineage: restoring files restarts the server, and restoring a dump makes the tables anew.
// Then the settings, which last for one transaction so that they hold behind a pooler. Every statement is written for
// an index, and its plan may be made while its table is still empty. A replica that freezes must not keep its locks. A
// statement must stop when its client hangs up. An acknowledged turn must be on disk whatever the server's default is.
constexpr absl::string_view kOpening =
    "SELECT hashtextextended(concat(date_part('epoch', pg_postmaster_start_time()), "
    "pg_relation_filenode(to_regclass('users'))), 0), "
    "set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true), "
    "set_config('lock_timeout', '10s', true), set_config('idle_in_transaction_session_timeout', '5min', true), "
    "CASE WHEN current_setting('client_connection_check_interval', true) IS NOT NULL "
    "THEN set_config('client_connection_check_interval', '50ms', true) END, "
    "CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END";

class PostgresRow : public Row {
 public:
  PostgresRow(const PGresult* result, int row) : result_(result), row_(row) {}

  // A boolean or an integer of any width, with its high byte first.
  int64_t Int(int column) const override {
    const absl::string_view bytes = Bytes(column);
    uint64_t number = !bytes.empty() && (bytes[0] & 0x80) != 0 ? ~uint64_t{0} : 0;
    for (const char byte : bytes) number = (number << 8) | static_cast<uint8_t>(byte);
    return static_cast<int64_t>(number);
  }
  absl::string_view Bytes(int column) const override {
    return {PQgetvalue(result_, row_, column), static_cast<size_t>(PQgetlength(result_, row_, column))};
  }

 private:
  const PGresult* result_;
  int row_;
};

absl::Status Unreachable(const PGconn* connection) {
  std::string message = PQerrorMessage(connection);
  absl::RemoveExtraAsciiWhitespace(&message);
  return absl::UnavailableError("PostgreSQL: " + message);
}

template <typename Connector>
auto Connect(const std::string& url, Connector connector) {
  // What comes before the URL is a default that it may replace.
  const std::array<const char*, 8> names = {
      "connect_timeout",      "tcp_user_timeout", "keepalives_idle", "application_name",
      "target_session_attrs", "dbname",           "client_encoding", nullptr};
  const std::array<const char*, 8> values = {"3",          "10000",     "10",   "contextd",
                                             "read-write", url.c_str(), "UTF8", nullptr};
  return connector(names.data(), values.data(), 1);
}

// The detail is left out: it may quote a row.
absl::Status ErrorIn(const PGresult* result, const PGconn* connection) {
  const char* code = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  if (code == nullptr) return Unreachable(connection);
  const absl::string_view state = code;
  const std::string message = absl::StrCat("PostgreSQL: ", PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
  if (state == "53100") return absl::ResourceExhaustedError(message + "; nothing was stored. Free space on its disk");
  if (state == "XX001" || state == "XX002")
    return absl::DataLossError(message + "; restore the database from a backup");
  if (state == "22021") return Invalid("a key or a page token holds a NUL byte, or is not UTF-8");
  // Connections, a standby, deadlocks, resources, locks, shutdown and the file system.
  constexpr auto kPassing = std::to_array<absl::string_view>({"08", "25", "40", "53", "55", "57", "58"});
  return std::ranges::count(kPassing, state.substr(0, 2)) > 0 ? absl::UnavailableError(message)
                                                              : absl::InternalError(message);
}

bool IsReady(const PGconn* connection, int milliseconds, int events = POLLIN) {
  pollfd socket{.fd = PQsocket(connection), .events = static_cast<int16_t>(events)};
  return poll(&socket, 1, milliseconds) > 0;
}

absl::Status ReadRows(const PGresult* result, Transaction::RowReader each) {
  for (int row = 0; row < PQntuples(result); ++row) RETURN_IF_ERROR(each(PostgresRow(result, row)));
  return absl::OkStatus();
}

}  // namespace

PostgresConnection::PostgresConnection(pg_conn* connection, const std::atomic<bool>& stopped)
    : connection_(connection, PQfinish), stopped_(stopped) {}

absl::StatusOr<std::unique_ptr<PostgresConnection>> PostgresConnection::Open(const std::string& url,
                                                                             const std::atomic<bool>& stopped,
                                                                             const CallContext& opener) {
  PQconninfoOption* parsed = PQconninfoParse(url.c_str(), nullptr);  // Its message would quote the password.
  if (parsed == nullptr)
    return Invalid("not a URL such as postgresql://USER:PASSWORD@HOST:5432/DATABASE; percent-encode the password");
  PQconninfoFree(parsed);
  std::unique_ptr<PostgresConnection> opened(new PostgresConnection(Connect(url, PQconnectdbParams), stopped));
  PGconn* connection = opened->connection_.get();
  if (PQstatus(connection) != CONNECTION_OK || PQenterPipelineMode(connection) == 0 ||
      PQsetnonblocking(connection, 1) != 0)
    return Unreachable(connection);
  PQsetNoticeProcessor(connection, [](void*, const char*) {}, nullptr);
  const char* encoding = PQparameterStatus(connection, "server_encoding");
  if (encoding == nullptr || encoding != absl::string_view("UTF8"))
    return absl::FailedPreconditionError("PostgreSQL: the database must be created with ENCODING 'UTF8'");
  opened->patience = kLongestGreeting;
  opened->call = &opener;
  // A pooler greets its client with a process id of its own making.
  ASSIGN_OR_RETURN(const int64_t process, opened->Number("SELECT pg_backend_pid()", {}));
  opened->pooled_ = process != PQbackendPID(connection);
  return opened;
}

bool PostgresConnection::IsRefused(const std::string& url) {
  if (Connect(url, PQpingParams) != PQPING_OK) return false;
  const std::unique_ptr<PGconn, void (*)(PGconn*)> connection(Connect(url, PQconnectdbParams), PQfinish);
  return PQstatus(connection.get()) != CONNECTION_OK;
}

absl::Status PostgresConnection::Begin(absl::string_view begin) {
  RETURN_IF_ERROR(Run(begin, {}));
  RETURN_IF_ERROR(Run(kOpening, {}));
  lineage_place_ = queued_;
  return absl::OkStatus();
}

void PostgresConnection::Cancel() {
  // Sending the request has no time limit.
  std::thread([request = std::shared_ptr<PGcancel>(PQgetCancel(connection_.get()), PQfreeCancel)] {
    std::array<char, 256> error{};
    if (request) PQcancel(request.get(), error.data(), error.size());
  }).detach();
}

void PostgresConnection::HangUp() {
  if (hung_up_) return;
  hung_up_ = absl::Now();
  failure_.Update(absl::UnavailableError("PostgreSQL: the connection is closed"));
  shutdown(PQsocket(connection_.get()), SHUT_WR);
}

absl::Status PostgresConnection::AwaitClose(const CallContext& waiter) {
  HangUp();
  const absl::Time until = hung_up_.value_or(absl::Now()) + kLongestClose;
  while (PQsocket(connection_.get()) >= 0 && absl::Now() < until &&
         !IsReady(connection_.get(), kPollMilliseconds, POLLRDHUP))
    RETURN_IF_ERROR(waiter.Check());
  return absl::OkStatus();
}

bool PostgresConnection::IsUsable() const { return failure_.ok() && !IsReady(connection_.get(), 0); }

absl::Status PostgresConnection::Fail(absl::Status status) { return failure_ = std::move(status); }

absl::Status PostgresConnection::Run(absl::string_view sql, absl::Span<const Value> parameters) {
  RETURN_IF_ERROR(failure_);
  const int count = static_cast<int>(parameters.size());
  std::vector<uint64_t> numbers(count);
  std::vector<Oid> types(count);
  std::vector<const char*> values(count);
  std::vector<int> sizes(count);
  for (int i = 0; i < count; ++i) {
    absl::string_view bytes(reinterpret_cast<const char*>(&numbers[i]), sizeof(uint64_t));
    if (const auto* number = std::get_if<int64_t>(&parameters[i])) {
      numbers[i] = htobe64(*number);
      types[i] = kBigint;
    } else {
      const auto* blob = std::get_if<Blob>(&parameters[i]);
      bytes = blob != nullptr ? blob->bytes : std::get<absl::string_view>(parameters[i]);
      types[i] = blob != nullptr ? kBytea : kText;
    }
    values[i] = bytes.empty() ? "" : bytes.data();  // A null pointer would be NULL.
    sizes[i] = static_cast<int>(bytes.size());
  }
  PGconn* connection = connection_.get();
  const std::vector<int> formats(count, kBinary);
  if (pooled_) {
    ++queued_;
    const int sent = PQsendQueryParams(connection, std::string(sql).c_str(), count, types.data(), values.data(),
                                       sizes.data(), formats.data(), kBinary);
    return sent == 0 ? Fail(Unreachable(connection)) : absl::OkStatus();
  }
  const auto [statement, fresh] = names_.try_emplace(sql, absl::StrCat("s", names_.size()));
  const char* name = statement->second.c_str();
  queued_ += fresh ? 2 : 1;
  if ((fresh && PQsendPrepare(connection, name, statement->first.c_str(), count, types.data()) == 0) ||
      PQsendQueryPrepared(connection, name, count, values.data(), sizes.data(), formats.data(), kBinary) == 0) {
    return Fail(Unreachable(connection));
  }
  return absl::OkStatus();
}

absl::Status PostgresConnection::Query(absl::string_view sql, absl::Span<const Value> parameters, RowReader each) {
  RETURN_IF_ERROR(Run(sql, parameters));
  return Receive(Delivery::kAtOnce, each);
}

absl::Status PostgresConnection::Scan(absl::string_view sql, absl::Span<const Value> parameters, RowReader each) {
  RETURN_IF_ERROR(Run(sql, parameters));
  return Receive(Delivery::kRowByRow, each);
}

absl::StatusOr<PostgresConnection::Result> PostgresConnection::Next() {
  PGconn* connection = connection_.get();
  for (const absl::Time start = absl::Now(); PQisBusy(connection) != 0;) {
    if (IsReady(connection, kPollMilliseconds, PQflush(connection) > 0 ? POLLIN | POLLOUT : POLLIN)) {
      if (PQconsumeInput(connection) == 0) return Fail(Unreachable(connection));
    } else if (stopped_ || absl::Now() - start > patience) {
      return Fail(absl::UnavailableError("PostgreSQL does not answer"));
    } else if (call != nullptr) {
      RETURN_IF_ERROR(Fail(call->Check()));
    }
  }
  Result result(PQgetResult(connection), PQclear);
  if (result && PQresultStatus(result.get()) == PGRES_FATAL_ERROR) return Fail(ErrorIn(result.get(), connection));
  return result;
}

absl::Status PostgresConnection::Receive(Delivery delivery, RowReader each) {
  const bool row_by_row = delivery == Delivery::kRowByRow;
  if (PQpipelineSync(connection_.get()) == 0) return Fail(Unreachable(connection_.get()));
  Result last(nullptr, PQclear);
  for (int place = 1; queued_ > 0; --queued_, ++place) {
    const bool streams = row_by_row && queued_ == 1;
    if (streams) PQsetSingleRowMode(connection_.get());
    while (true) {
      ASSIGN_OR_RETURN(Result result, Next());
      if (!result) break;
      if (streams) RETURN_IF_ERROR(Fail(ReadRows(result.get(), each)));
      if (place == lineage_place_ && PQntuples(result.get()) > 0) lineage_ = PostgresRow(result.get(), 0).Int(0);
      last = std::move(result);
    }
  }
  lineage_place_ = 0;
  ASSIGN_OR_RETURN(const Result end, Next());
  if (PQresultStatus(end.get()) != PGRES_PIPELINE_SYNC) return Fail(Unreachable(connection_.get()));
  return row_by_row ? absl::OkStatus() : ReadRows(last.get(), each);
}

}  // namespace contextd
