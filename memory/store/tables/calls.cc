#include "memory/store/tables/calls.h"

#include <google/protobuf/util/time_util.h>

#include "memory/store/tables/sql.h"

namespace contextd {

absl::Status WriteCall(Transaction& txn, const SessionKey& key, const CallRow& row, int64_t stored) {
  const v1::Call& info = row.call.info();
  return txn.Run(
      "INSERT INTO calls VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) "
      "ON CONFLICT (tenant, user_id, session_id, number) DO UPDATE SET sequence = $5, "
      "time = CASE WHEN calls.time > $6 THEN calls.time ELSE $6 END, whole = $7, body = $9",
      {key.tenant, key.user, key.session, info.call(), info.last_sequence(),
       std::max(stored, google::protobuf::util::TimeUtil::TimestampToMicroseconds(info.time())),
       int64_t{row.whole ? 1 : 0}, Blob{}, Blob{row.call.SerializeAsString()}});
}

absl::Status WriteUsage(Transaction& txn, const SessionKey& key, const CallUsage& billed) {
  return txn.Run(
      "UPDATE calls SET billed = $6" IN_SESSION " AND number = $4 AND sequence = $5",
      {key.tenant, key.user, key.session, billed.call, billed.sequence, Blob{billed.usage.SerializeAsString()}});
}

absl::StatusOr<std::vector<CallRow>> ReadCalls(Transaction& txn, const SessionKey& key, int64_t first, int64_t limit) {
  std::vector<CallRow> rows;
  RETURN_IF_ERROR(
      txn.Query("SELECT whole, body, billed FROM calls" IN_SESSION " AND number >= $4 ORDER BY number LIMIT $5",
                {key.tenant, key.user, key.session, first, limit}, [&](const Row& row) {
                  storage::Call& call = rows.emplace_back(CallRow{.whole = row.Int(0) != 0}).call;
                  RETURN_IF_ERROR(row.Parse(1, call));
                  return row.Bytes(2).empty() ? absl::OkStatus() : row.Parse(2, *call.mutable_info()->mutable_usage());
                }));
  return rows;
}

absl::StatusOr<int64_t> ReadWholeCall(Transaction& txn, const SessionKey& key, int64_t number) {
  // "+ 0" keeps the planner off the index of every session's whole calls.
  return txn.Number("SELECT number FROM calls" IN_SESSION
                    " AND number <= $4 AND whole + 0 = 1 ORDER BY number DESC LIMIT 1",
                    {key.tenant, key.user, key.session, number});
}

absl::StatusOr<int64_t> ReadFirstCallPast(Transaction& txn, const SessionKey& key, int64_t sequence) {
  // It searches from the newest, since a rewind takes back few.
  return txn.Number("SELECT number FROM calls" IN_SESSION " AND number > COALESCE((SELECT number FROM calls" IN_SESSION
                    " AND sequence <= $4 ORDER BY number DESC LIMIT 1), 0) ORDER BY number LIMIT 1",
                    {key.tenant, key.user, key.session, sequence});
}

absl::StatusOr<int64_t> ReadFirstCallSince(Transaction& txn, const SessionKey& key, absl::Time time) {
  return txn.Number("SELECT number FROM calls" IN_SESSION " AND time >= $4 ORDER BY number LIMIT 1",
                    {key.tenant, key.user, key.session, absl::ToUnixMicros(time)});
}

absl::StatusOr<std::vector<SessionKey>> ReadSessionsWithCallsBefore(Transaction& txn, absl::Time time, int64_t limit) {
  std::vector<SessionKey> keys;
  RETURN_IF_ERROR(
      txn.Query("SELECT tenant, user_id, session_id FROM calls WHERE whole = 1 AND time < $1 ORDER BY time LIMIT $2",
                {absl::ToUnixMicros(time), limit}, [&](const Row& row) {
                  keys.push_back({{row.Text(0), row.Text(1)}, row.Text(2)});
                  return absl::OkStatus();
                }));
  return keys;
}

absl::Status ReadMemoriesOfForks(Transaction& txn, const UserKey& key,
                                 absl::FunctionRef<void(const storage::Memory&)> each) {
  return txn.Scan("SELECT body FROM memories" OF_USER
                  " AND (source LIKE '%~%' OR source IN (SELECT parent FROM sessions" OF_USER "))",
                  {key.tenant, key.user}, [&](const Row& row) {
                    storage::Memory memory;
                    RETURN_IF_ERROR(row.Parse(0, memory));
                    each(memory);
                    return absl::OkStatus();
                  });
}

absl::Status CopyCalls(Transaction& txn, const SessionKey& key, int64_t first, int64_t last, const std::string& other) {
  return txn.Run(
      "INSERT INTO calls SELECT tenant, user_id, CAST($4 AS TEXT), number, sequence, time, whole, billed, body "
      "FROM calls" IN_SESSION " AND number BETWEEN $5 AND $6",
      {key.tenant, key.user, key.session, other, first, last});
}

absl::Status DeleteCalls(Transaction& txn, const SessionKey& key, int64_t first, int64_t last) {
  return txn.Run("DELETE FROM calls" IN_SESSION " AND number BETWEEN $4 AND $5",
                 {key.tenant, key.user, key.session, first, last});
}

}  // namespace contextd
