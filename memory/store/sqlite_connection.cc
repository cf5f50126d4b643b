#include "memory/store/sqlite_connection.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "memory/store/sqlite_wiping.h"

namespace contextd {
namespace {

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

}  // namespace

absl::StatusOr<std::unique_ptr<SqliteConnection>> SqliteConnection::Open(const std::filesystem::path& file) {
  auto connection = std::make_unique<SqliteConnection>();
  sqlite3* db = nullptr;
  const int code = sqlite3_open_v2(file.c_str(), &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                                   WipingFileSystem());
  connection->db_.reset(db);
  if (code != SQLITE_OK) return connection->Error(code);
  sqlite3_busy_timeout(db, kBusyMilliseconds);
  return connection;
}

absl::Status SqliteConnection::Query(absl::string_view sql, absl::Span<const Value> parameters, RowReader each) {
  ASSIGN_OR_RETURN(sqlite3_stmt* const statement, Prepare(sql));
  const absl::Cleanup reset = [statement] { sqlite3_reset(statement); };
  int index = 0;
  for (const Value& parameter : parameters) {
    if (const int code = Bind(statement, ++index, parameter); code != SQLITE_OK) return Error(code);
  }
  int code = 0;
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
    if (call != nullptr) RETURN_IF_ERROR(call->Check());
    RETURN_IF_ERROR(each(SqliteRow(statement)));
  }
  return code == SQLITE_DONE ? absl::OkStatus() : Error(code);
}

absl::StatusOr<sqlite3_stmt*> SqliteConnection::Prepare(absl::string_view sql) {
  if (const auto found = statements_.find(sql); found != statements_.end()) return found->second.get();
  sqlite3_stmt* statement = nullptr;
  const int code =
      sqlite3_prepare_v2(db_.get(), absl::StrReplaceAll(sql, {{"$", "?"}}).c_str(), -1, &statement, nullptr);
  if (code != SQLITE_OK) return Error(code);
  statements_[sql].reset(statement);
  return statement;
}

absl::Status SqliteConnection::Error(int code) const {
  const std::string message = absl::StrCat("SQLite: ", sqlite3_errmsg(db_.get()));
  switch (code) {
    case SQLITE_FULL:
      return absl::ResourceExhaustedError(absl::StrCat(message, "; nothing was stored. Free space in the data folder"));
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return absl::DataLossError(absl::StrCat(message, "; restore the data folder from a backup"));
    case SQLITE_BUSY:
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
    case SQLITE_READONLY:
      return absl::UnavailableError(absl::StrCat(message, "; check the data folder's free space and permissions"));
    default:
      return absl::InternalError(message);
  }
}

}  // namespace contextd
