#include "memory/store/postgres_connection.h"

#include <endian.h>
#include <libpq-fe.h>
#include <poll.h>

#include <array>
#include <vector>

#include "absl/strings/ascii.h"

namespace contextd {
namespace {

constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr Oid kText = 25;
constexpr int kBinary = 1;
constexpr int kPollMilliseconds = 20;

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

bool IsReadable(const PGconn* connection, int milliseconds) {
  pollfd socket{.fd = PQsocket(connection), .events = POLLIN};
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
                                                                             const std::atomic<bool>& stopped) {
  PQconninfoOption* parsed = PQconninfoParse(url.c_str(), nullptr);  // Its message would quote the password.
  if (parsed == nullptr)
    return Invalid("not a URL such as postgresql://USER:PASSWORD@HOST:5432/DATABASE; percent-encode the password");
  PQconninfoFree(parsed);
  // What comes before the URL is a default that it may replace.
  const std::array<const char*, 8> names = {
      "connect_timeout",      "tcp_user_timeout", "keepalives_idle", "application_name",
      "target_session_attrs", "dbname",           "client_encoding", nullptr};
  const std::array<const char*, 8> values = {"3",          "10000",     "10",   "contextd",
                                             "read-write", url.c_str(), "UTF8", nullptr};
  std::unique_ptr<PostgresConnection> opened(
      new PostgresConnection(PQconnectdbParams(names.data(), values.data(), 1), stopped));
  PGconn* connection = opened->connection_.get();
  if (PQstatus(connection) != CONNECTION_OK || PQenterPipelineMode(connection) == 0) return Unreachable(connection);
  PQsetNoticeProcessor(connection, [](void*, const char*) {}, nullptr);
  const char* encoding = PQparameterStatus(connection, "server_encoding");
  if (encoding == nullptr || encoding != absl::string_view("UTF8"))
    return absl::FailedPreconditionError("PostgreSQL: the database must be created with ENCODING 'UTF8'");
  return opened;
}

bool PostgresConnection::IsUsable() const { return failure_.ok() && !IsReadable(connection_.get(), 0); }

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
  const auto [statement, fresh] = names_.try_emplace(sql, absl::StrCat("s", names_.size()));
  const char* name = statement->second.c_str();
  queued_ += fresh ? 2 : 1;
  if ((fresh && PQsendPrepare(connection, name, statement->first.c_str(), count, types.data()) == 0) ||
      PQsendQueryPrepared(connection, name, count, values.data(), sizes.data(), std::vector(count, kBinary).data(),
                          kBinary) == 0) {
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
    if (IsReadable(connection, kPollMilliseconds)) {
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
  for (; queued_ > 0; --queued_) {
    const bool streams = row_by_row && queued_ == 1;
    if (streams) PQsetSingleRowMode(connection_.get());
    while (true) {
      ASSIGN_OR_RETURN(Result result, Next());
      if (!result) break;
      if (streams) RETURN_IF_ERROR(Fail(ReadRows(result.get(), each)));
      last = std::move(result);
    }
  }
  ASSIGN_OR_RETURN(const Result end, Next());
  if (PQresultStatus(end.get()) != PGRES_PIPELINE_SYNC) return Fail(Unreachable(connection_.get()));
  return row_by_row ? absl::OkStatus() : ReadRows(last.get(), each);
}

}  // namespace contextd
