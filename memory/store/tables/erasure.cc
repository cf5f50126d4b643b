#include "memory/store/tables/erasure.h"

#include "absl/time/clock.h"
#include "base/fingerprint.h"
#include "contextd/storage/frame.pb.h"
#include "memory/store/tables/sql.h"

namespace contextd {

namespace {

// Writers that share the store wait for a step, so it is short.
constexpr absl::Duration kStep = absl::Milliseconds(5);

struct OwnedTable {
  absl::string_view name;
  // The rest of its primary key.
  absl::string_view key;
};

// Sessions and answers go first, so that nothing is served from a part of a log.
constexpr auto kOwnedTables = std::to_array<OwnedTable>({{"sessions", "session_id"},
                                                         {"answers", "session_id, sequence"},
                                                         {"jobs", "session_id, kind, first_sequence"},
                                                         {"members", "space"},
                                                         {"memories", "id"},
                                                         {"rulings", "subject, session_id"},
                                                         {"calls", "session_id, number"},
                                                         {"messages", "session_id, sequence"},
                                                         {"checkpoints", "session_id, sequence"},
                                                         {"requests", "session_id, request_id"},
                                                         {"links", "session_id, sequence, link"},
                                                         {"revisions", "session_id, sequence"},
                                                         {"texts", "digest"},
                                                         {"text_uses", "session_id, kind, digest"},
                                                         {"snapshots", "namespace"}});

absl::StatusOr<v1::EraseUserResponse> CountRows(Transaction& txn, const UserKey& key) {
  v1::EraseUserResponse erased;
  const std::vector<Value> user = {key.tenant, key.user};
  RETURN_IF_ERROR(txn.Query("SELECT (SELECT COUNT(*) FROM sessions" OF_USER "), (SELECT COUNT(*) FROM messages" OF_USER
                            "), (SELECT COUNT(*) FROM memories" OF_USER "), (SELECT COUNT(*) FROM memories" OF_USER
                            " AND length(vector) > 0), (SELECT COUNT(*) FROM snapshots" OF_USER
                            " AND namespace NOT LIKE '%\n%'), (SELECT COUNT(*) FROM answers" OF_USER ")",
                            user, [&](const Row& row) {
                              erased.set_sessions(row.Int(0));
                              erased.set_messages(row.Int(1));
                              erased.set_memories(row.Int(2));
                              erased.set_vectors(row.Int(3));
                              erased.set_snapshots(row.Int(4));
                              erased.set_cached_answers(row.Int(5));
                              return absl::OkStatus();
                            }));
  RETURN_IF_ERROR(txn.Query("SELECT body FROM checkpoints" OF_USER " AND (session_id, sequence) IN "
                            "(SELECT session_id, MAX(sequence) FROM checkpoints" OF_USER " GROUP BY session_id)",
                            user, [&](const Row& row) {
                              storage::Checkpoint newest;
                              RETURN_IF_ERROR(row.Parse(0, newest));
                              const storage::Digest& digest = newest.digest();
                              erased.set_summaries(erased.summaries() + std::max(digest.summaries_size(),
                                                                                 digest.record().segment_ends_size()));
                              return absl::OkStatus();
                            }));
  return erased;
}

// Returns whether nothing is left.
absl::StatusOr<bool> DeleteSome(Transaction& txn, const UserKey& key) {
  const absl::Time until = absl::Now() + kStep;
  ASSIGN_OR_RETURN(const UserRow user, ContinueUserWrite(txn, key));
  if (user.generation != kBeingErased) return true;
  bool begun = false;
  for (const OwnedTable& table : kOwnedTables) {
    const std::string sql = absl::StrCat("DELETE FROM ", table.name, OF_USER " AND (", table.key, ") IN (SELECT ",
                                         table.key, " FROM ", table.name, OF_USER " LIMIT 32) RETURNING 1");
    for (int64_t any = 1; any != 0; begun |= any != 0) {
      if (begun && absl::Now() > until) return false;
      ASSIGN_OR_RETURN(any, txn.Number(sql, {key.tenant, key.user}));
    }
  }
  RETURN_IF_ERROR(txn.Run("DELETE FROM users" OF_USER, {key.tenant, key.user}));
  RETURN_IF_ERROR(OwePurge(txn));
  return true;
}

}  // namespace

std::string TablesOfUsers() {
  std::string names = "users";
  for (const OwnedTable& table : kOwnedTables) absl::StrAppend(&names, ", ", table.name);
  return names;
}

absl::StatusOr<v1::EraseUserResponse> EraseUser(const CallContext& call, Store& store, const UserKey& key) {
  ASSIGN_OR_RETURN(v1::EraseUserResponse erased,
                   store.Fetch(call, [&](Transaction& txn) { return CountRows(txn, key); }));
  ASSIGN_OR_RETURN(bool done, store.Change(call, [&](Transaction& txn) -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(txn.Run("UPDATE users SET generation = -1" OF_USER, {key.tenant, key.user}));
    return DeleteSome(txn, key);
  }));
  while (!done) {
    ASSIGN_OR_RETURN(done, Within("the erasure has begun, and will be finished in the background",
                                  store.Change(call, [&](Transaction& txn) { return DeleteSome(txn, key); })));
  }
  return erased;
}

absl::Status WriteAsUser(const CallContext& call, Store& store, const UserKey& key,
                         absl::FunctionRef<absl::Status(Transaction&, const UserRow&)> work) {
  for (bool written = false; !written;) {
    RETURN_IF_ERROR(store.Write(call, [&](Transaction& txn) -> absl::Status {
      ASSIGN_OR_RETURN(const UserRow user, BeginUserWrite(txn, key));
      written = user.generation != kBeingErased;
      return written ? work(txn, user) : DeleteSome(txn, key).status();
    }));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<UserKey>> ReadUsersBeingErased(Transaction& txn) {
  std::vector<UserKey> keys;
  RETURN_IF_ERROR(txn.Query("SELECT tenant, user_id FROM users WHERE generation = -1", {}, [&](const Row& row) {
    keys.push_back({row.Text(0), row.Text(1)});
    return absl::OkStatus();
  }));
  return keys;
}

absl::StatusOr<bool> ContinueErasure(const CallContext& call, Store& store) {
  ASSIGN_OR_RETURN(const std::vector<UserKey> keys, store.Fetch(call, ReadUsersBeingErased));
  for (const UserKey& key : keys)
    RETURN_IF_ERROR(store.Change(call, [&](Transaction& txn) { return DeleteSome(txn, key); }).status());
  return !keys.empty();
}

absl::Status OwePurge(Transaction& txn) { return txn.Run("INSERT INTO purges VALUES ($1)", {RandomStamp()}); }

absl::StatusOr<std::vector<int64_t>> ReadOwedPurges(Transaction& txn) {
  std::vector<int64_t> stamps;
  RETURN_IF_ERROR(txn.Query("SELECT stamp FROM purges", {}, [&](const Row& row) {
    stamps.push_back(row.Int(0));
    return absl::OkStatus();
  }));
  return stamps;
}

absl::Status DeleteOwedPurges(Transaction& txn, absl::Span<const int64_t> stamps) {
  for (const int64_t stamp : stamps) RETURN_IF_ERROR(txn.Run("DELETE FROM purges WHERE stamp = $1", {stamp}));
  return absl::OkStatus();
}

}  // namespace contextd
