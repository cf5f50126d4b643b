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

absl::StatusOr<std::vector<std::pair<std::string, int64_t>>> FindUsersAfter(Transaction& txn, const UserKey& after,
                                                                            absl::string_view contains, int64_t limit) {
  std::vector<std::pair<std::string, int64_t>> users;
  RETURN_IF_ERROR(
      txn.Query("SELECT user_id, (" COUNT_SOME("SELECT 1 FROM sessions WHERE tenant = $1 AND sessions.user_id = "
                                               "users.user_id") ") "
                                                                "FROM users WHERE tenant = $1 AND user_id > $2 AND "
                                                                "generation <> -1 AND " HOLDS(
                                                                    "user_id", "$3") " ORDER BY user_id LIMIT $4",
                {after.tenant, after.user, contains, limit}, [&](const Row& row) {
                  users.emplace_back(row.Text(0), row.Int(1));
                  return absl::OkStatus();
                }));
  return users;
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

}  // namespace contextd
