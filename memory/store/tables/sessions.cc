#include "memory/store/tables/sessions.h"

#include "base/fingerprint.h"
#include "memory/session/message.h"
#include "memory/store/tables/calls.h"
#include "memory/store/tables/jobs.h"
#include "memory/store/tables/sql.h"
#include "memory/store/tables/users.h"

namespace contextd {
namespace {

absl::StatusOr<std::vector<SessionRow>> QuerySessions(Transaction& txn, const std::string& tenant,
                                                      absl::string_view sql, absl::Span<const Value> parameters) {
  std::vector<SessionRow> sessions;
  RETURN_IF_ERROR(txn.Query(sql, parameters, [&](const Row& row) {
    sessions.push_back({.key = {{tenant, row.Text(0)}, row.Text(1)}, .version = row.Int(2)});
    return row.Parse(3, sessions.back().record);
  }));
  return sessions;
}

#define SESSION_KEYS "SELECT tenant, user_id, session_id FROM sessions"

absl::StatusOr<std::vector<SessionKey>> QueryKeys(Transaction& txn, absl::string_view sql,
                                                  absl::Span<const Value> parameters) {
  std::vector<SessionKey> keys;
  RETURN_IF_ERROR(txn.Query(sql, parameters, [&](const Row& row) {
    keys.push_back({{row.Text(0), row.Text(1)}, row.Text(2)});
    return absl::OkStatus();
  }));
  return keys;
}

}  // namespace

absl::StatusOr<SessionRow> ReadSession(Transaction& txn, const SessionKey& key) {
  SessionRow session{.key = key};
  RETURN_IF_ERROR(txn.Query("SELECT version, body FROM sessions" IN_SESSION, {key.tenant, key.user, key.session},
                            [&](const Row& row) {
                              session.version = row.Int(0);
                              return row.Parse(1, session.record);
                            }));
  return session;
}

absl::StatusOr<SessionRow> ReadExistingSession(Transaction& txn, const SessionKey& key) {
  ASSIGN_OR_RETURN(SessionRow session, ReadSession(txn, key));
  if (session.version != 0) return session;
  return absl::NotFoundError(absl::StrCat("user \"", key.user, "\" has no session \"", key.session, "\""));
}

absl::StatusOr<bool> WriteSession(Transaction& txn, const SessionRow& row) {
  const SessionKey& key = row.key;
  const std::string body = row.record.SerializeAsString();
  if (row.version == 0) {
    return txn.Number("INSERT INTO sessions VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING RETURNING 1",
                      {key.tenant, key.user, key.session, RandomStamp(), row.record.updated(), Blob{body},
                       int64_t{row.record.transient() ? 1 : 0}});
  }
  return txn.Number("UPDATE sessions SET version = $4, updated = $5, body = $6" IN_SESSION
                    " AND version = $7 RETURNING 1",
                    {key.tenant, key.user, key.session, RandomStamp(), row.record.updated(), Blob{body}, row.version});
}

#define SESSION_ROWS "SELECT user_id, session_id, version, body FROM sessions WHERE tenant = $1"
#define PASSING " AND (" HOLDS("user_id", "$5") " OR " HOLDS("session_id", "$5") ")"
#define NEWEST_FIRST                                                      \
  " AND updated <= $6 AND (updated, user_id, session_id) < ($6, $2, $3) " \
  "ORDER BY updated DESC, user_id DESC, session_id DESC LIMIT $4"

absl::StatusOr<std::vector<SessionRow>> FindSessionsAfter(Transaction& txn, const SessionFilter& filter,
                                                          const SessionKey& after, int64_t limit) {
  return QuerySessions(
      txn, after.tenant,
      filter.user.empty() ? SESSION_ROWS PASSING
          " AND (user_id, session_id) > ($2, $3) ORDER BY user_id, session_id LIMIT $4"
                          : SESSION_ROWS PASSING " AND user_id = $2 AND session_id > $3 ORDER BY session_id LIMIT $4",
      {after.tenant, filter.user.empty() ? after.user : filter.user, after.session, limit, filter.contains});
}

absl::StatusOr<std::vector<SessionRow>> FindSessionsBefore(Transaction& txn, const SessionFilter& filter,
                                                           int64_t updated, const SessionKey& after, int64_t limit) {
  return QuerySessions(
      txn, after.tenant,
      filter.user.empty() ? SESSION_ROWS PASSING NEWEST_FIRST : SESSION_ROWS PASSING " AND user_id = $2" NEWEST_FIRST,
      {after.tenant, filter.user.empty() ? after.user : filter.user, after.session, limit, filter.contains, updated});
}

absl::StatusOr<std::vector<SessionKey>> ReadIdleSessions(Transaction& txn, const std::string& tenant, int64_t before,
                                                         int64_t limit) {
  return QueryKeys(txn, SESSION_KEYS " WHERE tenant = $1 AND updated < $2 ORDER BY updated LIMIT $3",
                   {tenant, before, limit});
}

absl::StatusOr<std::vector<SessionKey>> ReadIdleTransientSessions(Transaction& txn, int64_t before, int64_t limit) {
  return QueryKeys(txn, SESSION_KEYS " WHERE transient = 1 AND updated < $1 ORDER BY updated LIMIT $2",
                   {before, limit});
}

absl::StatusOr<std::vector<SessionKey>> ReadSessionsUnder(Transaction& txn, const SessionKey& prefix) {
  const std::string end = prefix.session + "\xF4\x8F\xBF\xBF";  // The last code point.
  return QueryKeys(txn, SESSION_KEYS OF_USER " AND session_id > $3 AND session_id < $4",
                   {prefix.tenant, prefix.user, prefix.session, end});
}

absl::Status DeleteSessionRows(Transaction& txn, const SessionKey& key) {
  RETURN_IF_ERROR(TruncateSession(txn, key, -1));
  RETURN_IF_ERROR(DeleteCalls(txn, key, 0, kNewest));
  RETURN_IF_ERROR(txn.Run("DELETE FROM requests" IN_SESSION, {key.tenant, key.user, key.session}));
  return txn.Run("DELETE FROM sessions" IN_SESSION, {key.tenant, key.user, key.session});
}

absl::Status InsertMessage(Transaction& txn, const SessionKey& key, const StoredMessage& row) {
  const v1::Message& message = row.entry.message();
  return txn.Run(
      "INSERT INTO messages VALUES ($1, $2, $3, $4, $5, $6, $7)",
      {key.tenant, key.user, key.session, message.sequence(), static_cast<int64_t>(ContentFingerprint(message)),
       Blob{row.entry.SerializeAsString()}, Blob{row.original}});
}

absl::Status ReplaceMessage(Transaction& txn, const SessionKey& key, const storage::LogEntry& entry) {
  return txn.Run(
      "UPDATE messages SET body = $5, original = $6" IN_SESSION " AND sequence = $4",
      {key.tenant, key.user, key.session, entry.message().sequence(), Blob{entry.SerializeAsString()}, Blob{}});
}

absl::Status SetFingerprint(Transaction& txn, const SessionKey& key, int64_t sequence, uint64_t fingerprint) {
  return txn.Run("UPDATE messages SET fingerprint = $5" IN_SESSION " AND sequence = $4",
                 {key.tenant, key.user, key.session, sequence, static_cast<int64_t>(fingerprint)});
}

absl::Status ReadEntries(Transaction& txn, const SessionKey& key, int64_t first, int64_t last,
                         absl::FunctionRef<void(storage::LogEntry)> each) {
  if (first > last) return absl::OkStatus();
  return txn.Query("SELECT body FROM messages" IN_SESSION " AND sequence BETWEEN $4 AND $5 ORDER BY sequence",
                   {key.tenant, key.user, key.session, first, last}, [&](const Row& row) {
                     storage::LogEntry entry;
                     RETURN_IF_ERROR(row.Parse(0, entry));
                     each(std::move(entry));
                     return absl::OkStatus();
                   });
}

absl::StatusOr<StoredMessage> ReadMessage(Transaction& txn, const SessionKey& key, int64_t sequence) {
  StoredMessage message;
  RETURN_IF_ERROR(txn.Query("SELECT body, original FROM messages" IN_SESSION " AND sequence = $4",
                            {key.tenant, key.user, key.session, sequence}, [&](const Row& row) {
                              message.original = row.Text(1);
                              return row.Parse(0, message.entry);
                            }));
  if (message.entry.has_message()) return message;
  return absl::NotFoundError(absl::StrCat("session \"", key.session, "\" has no message ", sequence));
}

absl::StatusOr<std::vector<uint64_t>> ReadFingerprints(Transaction& txn, const SessionKey& key) {
  std::vector<uint64_t> fingerprints;
  RETURN_IF_ERROR(txn.Query("SELECT fingerprint FROM messages" IN_SESSION " ORDER BY sequence",
                            {key.tenant, key.user, key.session}, [&](const Row& row) {
                              fingerprints.push_back(row.Int(0));
                              return absl::OkStatus();
                            }));
  return fingerprints;
}

absl::Status TruncateSession(Transaction& txn, const SessionKey& key, int64_t sequence) {
  RETURN_IF_ERROR(
      txn.Run("DELETE FROM messages" IN_SESSION " AND sequence > $4", {key.tenant, key.user, key.session, sequence}));
  RETURN_IF_ERROR(TruncateJobs(txn, key, sequence));
  RETURN_IF_ERROR(
      txn.Run("DELETE FROM links" IN_SESSION " AND sequence > $4", {key.tenant, key.user, key.session, sequence}));
  return txn.Run("DELETE FROM checkpoints" IN_SESSION " AND sequence > $4",
                 {key.tenant, key.user, key.session, sequence});
}

absl::StatusOr<int64_t> ReadRequestFingerprint(Transaction& txn, const SessionKey& key, absl::string_view request_id) {
  return txn.Number("SELECT fingerprint FROM requests" IN_SESSION " AND request_id = $4",
                    {key.tenant, key.user, key.session, request_id});
}

absl::Status InsertRequest(Transaction& txn, const SessionKey& key, absl::string_view request_id, int64_t fingerprint) {
  return txn.Run("INSERT INTO requests VALUES ($1, $2, $3, $4, $5)",
                 {key.tenant, key.user, key.session, request_id, fingerprint});
}

absl::StatusOr<storage::Checkpoint> ReadCheckpoint(Transaction& txn, const SessionKey& key, int64_t sequence) {
  storage::Checkpoint checkpoint;
  RETURN_IF_ERROR(txn.Query(
      "SELECT body FROM checkpoints" IN_SESSION " AND sequence <= $4 ORDER BY sequence DESC LIMIT 1",
      {key.tenant, key.user, key.session, sequence}, [&](const Row& row) { return row.Parse(0, checkpoint); }));
  return checkpoint;
}

absl::Status WriteCheckpoint(Transaction& txn, const SessionKey& key, const storage::Checkpoint& checkpoint) {
  return txn.Run(
      "INSERT INTO checkpoints VALUES ($1, $2, $3, $4, $5) "
      "ON CONFLICT (tenant, user_id, session_id, sequence) DO UPDATE SET body = $5",
      {key.tenant, key.user, key.session, checkpoint.sequence(), Blob{checkpoint.SerializeAsString()}});
}

}  // namespace contextd
