#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/call_context.h"
#include "base/status.h"

namespace contextd {

struct Blob {
  absl::string_view bytes;
};

// A statement's parameter. It borrows its bytes.
using Value = std::variant<int64_t, absl::string_view, Blob>;

// Valid only inside the callback that receives it.
class Row {
 public:
  virtual ~Row() = default;
  virtual int64_t Int(int column) const = 0;
  virtual absl::string_view Bytes(int column) const = 0;

  std::string Text(int column) const { return std::string(Bytes(column)); }

  template <typename Proto>
  absl::Status Parse(int column, Proto& proto) const {
    const absl::string_view bytes = Bytes(column);
    if (proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return absl::OkStatus();
    return absl::DataLossError(absl::StrCat("the store holds a damaged ", proto.GetTypeName()));
  }
};

class Transaction {
 public:
  using RowReader = absl::FunctionRef<absl::Status(const Row&)>;

  virtual ~Transaction() = default;

  // `sql` holds no data, only parameters $1, $2…. `each` must not run the same statement again.
  virtual absl::Status Query(absl::string_view sql, absl::Span<const Value> parameters, RowReader each) = 0;

  // Query, for more rows than should be held at once. `each` must not use the transaction.
  virtual absl::Status Scan(absl::string_view sql, absl::Span<const Value> parameters, RowReader each) {
    return Query(sql, parameters, each);
  }

  // Its failure may be reported only by a later statement, or by the commit.
  virtual absl::Status Run(absl::string_view sql, absl::Span<const Value> parameters) {
    return Query(sql, parameters, [](const Row&) { return absl::OkStatus(); });
  }

  // Changes whenever the database may have been replaced by an earlier state of itself, as by a restore. What was
  // cached under another lineage must not be used. It is known once a query has been answered.
  virtual int64_t lineage() const { return 0; }

  // The first column of the last row, or 0 if there is none.
  absl::StatusOr<int64_t> Number(absl::string_view sql, absl::Span<const Value> parameters) {
    int64_t number = 0;
    RETURN_IF_ERROR(Query(sql, parameters, [&](const Row& row) {
      number = row.Int(0);
      return absl::OkStatus();
    }));
    return number;
  }
};

// A SQL database with the schema of schema.h. The statements run on it are in this folder and in tables/.
// Thread-safe. A full disk is RESOURCE_EXHAUSTED, damage is DATA_LOSS, and a passing failure is UNAVAILABLE. No
// transaction starts for a call that has ended.
class Store {
 public:
  using Work = absl::FunctionRef<absl::Status(Transaction&)>;

  virtual ~Store() = default;

  // `work` sees one snapshot.
  virtual absl::Status Read(const CallContext& call, Work work) = 0;

  // Read, for `work` that returns a StatusOr.
  template <typename Fetcher>
  auto Fetch(const CallContext& call, Fetcher work) {
    std::invoke_result_t<Fetcher, Transaction&> result = absl::UnknownError("");
    const absl::Status status = Read(call, [&](Transaction& txn) { return (result = work(txn)).status(); });
    if (!status.ok()) result = status;
    return result;
  }

  // Durable if it returns OK, and otherwise undone, unless the connection was lost during the commit. Writers are kept
  // apart only by the rows that they lock: see BeginUserWrite. `work` may run on another caller's thread, so it must be
  // quick and must not call the store.
  virtual absl::Status Write(const CallContext& call, Work work) = 0;
  // Write, for `work` that returns a StatusOr.
  template <typename Changer>
  auto Change(const CallContext& call, Changer work) {
    std::invoke_result_t<Changer, Transaction&> result = absl::UnknownError("");
    const absl::Status status = Write(call, [&](Transaction& txn) { return (result = work(txn)).status(); });
    if (!status.ok()) result = status;
    return result;
  }

  // Write, for background work that may take hours, such as building an index.
  virtual absl::Status WriteAtLength(const CallContext& call, Work work) { return Write(call, work); }

  // Whether other processes do background work on it too.
  virtual bool shared() const = 0;
  // Runs `work`, unless another process is running work of this name. A claim ends with the process that holds it.
  virtual absl::Status Claim(const CallContext& call, absl::string_view name,
                             absl::FunctionRef<absl::Status()> work) = 0;

  // Clears deleted rows out of the store's files, as far as the database lets a client.
  virtual absl::Status Scrub(const CallContext& call) = 0;

  // For shutting down: what is waiting on the database fails soon.
  virtual void Stop() = 0;
};

}  // namespace contextd
