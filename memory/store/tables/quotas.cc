#include "memory/store/tables/quotas.h"

#include <map>

namespace contextd {
namespace {

absl::StatusOr<int64_t> ReadTotal(Transaction& txn, absl::string_view tenant) {
  return txn.Number(
      "SELECT bytes + (SELECT CAST(COALESCE(SUM(bytes), 0) AS BIGINT) FROM charges WHERE tenant = $1) FROM quotas "
      "WHERE tenant = $1",
      {tenant});
}

// What the tenant stored before its changes were recorded.
absl::StatusOr<int64_t> MeasureUncharged(Transaction& txn, absl::string_view tenant) {
  int64_t total = 0;
  for (const MeteredTable& table : kMeteredTables) {
    ASSIGN_OR_RETURN(
        const int64_t bytes,
        txn.Number(absl::StrCat("SELECT SUM", table.Size(""), " FROM ", table.name, " WHERE tenant = $1"), {tenant}));
    total += bytes;
  }
  ASSIGN_OR_RETURN(const int64_t charged, ReadTotal(txn, tenant));
  return total - charged;
}

}  // namespace

absl::StatusOr<int64_t> ReadStoredBytes(const CallContext& call, Store& store, absl::string_view tenant) {
  ASSIGN_OR_RETURN(const int64_t measured, store.Fetch(call, [&](Transaction& txn) {
    return txn.Number("SELECT measured FROM quotas WHERE tenant = $1", {tenant});
  }));
  if (measured == 0) {
    RETURN_IF_ERROR(store.Write(call, [&](Transaction& txn) {
      return txn.Run("INSERT INTO quotas VALUES ($1, 0, 0) ON CONFLICT DO NOTHING", {tenant});
    }));
    // A write that began before that row was there is not charged, so it must end before the count.
    for (const MeteredTable& table : kMeteredTables) {
      if (!store.shared()) break;
      RETURN_IF_ERROR(store.Write(call, [&](Transaction& txn) {
        return txn.Run(absl::StrCat("LOCK TABLE ", table.name, " IN SHARE MODE"), {});
      }));
    }
    ASSIGN_OR_RETURN(const int64_t before,
                     store.Fetch(call, [&](Transaction& txn) { return MeasureUncharged(txn, tenant); }));
    RETURN_IF_ERROR(store.Write(call, [&](Transaction& txn) {
      return txn.Run("UPDATE quotas SET bytes = bytes + $2, measured = 1 WHERE tenant = $1 AND measured = 0",
                     {tenant, before});
    }));
  }
  return store.Fetch(call, [&](Transaction& txn) { return ReadTotal(txn, tenant); });
}

absl::Status SettleCharges(const CallContext& call, Store& store) {
  ASSIGN_OR_RETURN(const int64_t any,
                   store.Fetch(call, [](Transaction& txn) { return txn.Number("SELECT 1 FROM charges LIMIT 1", {}); }));
  if (any == 0) return absl::OkStatus();
  return store.Write(call, [](Transaction& txn) -> absl::Status {
    std::map<std::string, int64_t> sums;
    RETURN_IF_ERROR(txn.Query("DELETE FROM charges RETURNING tenant, bytes", {}, [&](const Row& row) {
      sums[row.Text(0)] += row.Int(1);
      return absl::OkStatus();
    }));
    for (const auto& [tenant, bytes] : sums)
      RETURN_IF_ERROR(txn.Run("UPDATE quotas SET bytes = bytes + $2 WHERE tenant = $1", {tenant, bytes}));
    return absl::OkStatus();
  });
}

}  // namespace contextd
