#pragma once

#include <sqlite3.h>

#include <filesystem>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "memory/store/store.h"

namespace contextd {

// One connection to SQLite, for one thread at a time.
class SqliteConnection : public Transaction {
 public:
  static constexpr int kBusyMilliseconds = 5000;

  static absl::StatusOr<std::unique_ptr<SqliteConnection>> Open(const std::filesystem::path& file);

  absl::Status Query(absl::string_view sql, absl::Span<const Value> parameters, RowReader each) override;

  sqlite3* handle() const { return db_.get(); }
  bool in_transaction() const { return sqlite3_get_autocommit(db_.get()) == 0; }

  // A query stops between two rows once this call has ended. It may be null.
  const CallContext* call = nullptr;

 private:
  struct Closer {
    void operator()(sqlite3* db) const { sqlite3_close(db); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };

  absl::StatusOr<sqlite3_stmt*> Prepare(absl::string_view sql);
  absl::Status Error(int code) const;

  std::unique_ptr<sqlite3, Closer> db_;
  absl::flat_hash_map<std::string, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

}  // namespace contextd
