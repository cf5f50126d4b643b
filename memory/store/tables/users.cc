#include "memory/store/tables/users.h"

#include <limits>

#include "base/fingerprint.h"
#include "memory/store/tables/sql.h"

namespace contextd {
namespace {

absl::StatusOr<UserRow> QueryUser(Transaction& txn, absl::string_view sql, absl::Span<const Value> parameters) {
  UserRow user;
  RETURN_IF_ERROR(txn.Query(sql, parameters, [&](const Row& row) {
    user = {.generation = row.Int(0), .revision = row.Int(1), .last_memory = row.Int(2), .last_deletion = row.Int(3)};
    return absl::OkStatus();
  }));
  return user;
}

}  // namespace

absl::StatusOr<UserRow> ReadUser(Transaction& txn, const UserKey& key) {
  return QueryUser(
      txn, "SELECT generation, revision, last_memory, last_deletion FROM users WHERE tenant = $1 AND user_id = $2",
      {key.tenant, key.user});
}

absl::StatusOr<UserRow> BeginUserWrite(Transaction& txn, const UserKey& key) {
  return QueryUser(txn,
                   "INSERT INTO users VALUES ($1, $2, $3, 1, 0, 0) "
                   "ON CONFLICT (tenant, user_id) DO UPDATE SET revision = users.revision + 1 "
                   "RETURNING generation, revision, last_memory, last_deletion",
                   {key.tenant, key.user, RandomStamp()});
}

absl::StatusOr<UserRow> ContinueUserWrite(Transaction& txn, const UserKey& key) {
  return QueryUser(txn,
                   "UPDATE users SET revision = revision + 1" OF_USER
                   " RETURNING generation, revision, last_memory, last_deletion",
                   {key.tenant, key.user});
}

absl::StatusOr<int64_t> MeasureTenant(Transaction& txn, absl::string_view tenant) {
  int64_t total = 0;
  for (const char* sum :
       {"length(body)) FROM agents", "length(body)) FROM sessions", "length(body) + length(original)) FROM messages",
        "length(body)) FROM checkpoints", "length(body) + length(vector)) FROM memories",
        "length(body) + length(content)) FROM documents", "length(question) + length(body)) FROM answers"}) {
    ASSIGN_OR_RETURN(const int64_t bytes, txn.Number(absl::StrCat("SELECT SUM(", sum, " WHERE tenant = $1"), {tenant}));
    total += bytes;
  }
  return total;
}

}  // namespace contextd
