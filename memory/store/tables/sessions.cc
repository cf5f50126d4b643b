#include "memory/store/tables/sessions.h"

#include "base/fingerprint.h"
#include "memory/session/message.h"
#include "memory/store/tables/calls.h"
#include "memory/store/tables/jobs.h"
#include "memory/store/tables/sql.h"
#include "memory/store/tables/texts.h"
#include "memory/store/tables/users.h"
#include "memory/summary/upgrade.h"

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

// A run of messages, and the session that holds it.
struct Run {
  SessionKey key;
  int64_t first = 0;
  int64_t last = 0;
};

// Where a session's messages from `first` to `last` are, oldest first. Every branch has a ~ in its id.
absl::StatusOr<std::vector<Run>> RunsOf(Transaction& txn, const SessionKey& key, int64_t first, int64_t last) {
  std::vector<Run> runs;
  for (SessionKey at = key; first <= last;) {
    std::string parent;
    int64_t shared = -1;
    if (at.session.find('~') != std::string::npos) {
      RETURN_IF_ERROR(txn.Query("SELECT parent, shared FROM sessions" IN_SESSION " AND shared > 0",
                                {at.tenant, at.user, at.session}, [&](const Row& row) {
                                  std::tie(parent, shared) = std::pair(row.Text(0), row.Int(1));
                                  return absl::OkStatus();
                                }));
    }
    if (std::ranges::any_of(runs, [&](const Run& run) { return run.key.session == at.session; }))
      return absl::DataLossError("the store holds a branch that is its own parent");
    runs.insert(runs.begin(), {at, std::max(first, shared + 1), last});
    if (parent.empty()) break;
    last = std::min(last, shared);
    at.session = std::move(parent);
  }
  return runs;
}

// A proxy's sessions come by the thousand with one system prompt. Returns the record's bytes.
absl::StatusOr<std::string> SharePreamble(Transaction& txn, const SessionRow& row) {
  const bool shares = row.record.frame().setting().in_place() && !row.record.preamble().empty();
  storage::SharedText text;
  if (shares) *text.mutable_preamble() = row.record.preamble();
  uint64_t digest = text.ByteSizeLong() < kShortestSharedText ? 0 : Fingerprint(text.SerializeAsString());
  if (digest != 0 && (digest != row.shared_preamble || row.version == 0)) {
    ASSIGN_OR_RETURN(const bool used, UseText(txn, row.key, TextUse::kPreamble, text));
    if (!used) digest = 0;
  }
  if (row.shared_preamble != 0 && digest != row.shared_preamble)
    RETURN_IF_ERROR(ReleaseTexts(txn, row.key, TextUse::kPreamble, digest));
  if (digest == 0) return row.record.SerializeAsString();
  storage::Session record = row.record;
  record.clear_preamble();
  record.set_shared_preamble(digest);
  return record.SerializeAsString();
}

}  // namespace

absl::StatusOr<SessionRow> ReadSession(Transaction& txn, const SessionKey& key) {
  SessionRow session{.key = key};
  RETURN_IF_ERROR(txn.Query("SELECT version, body FROM sessions" IN_SESSION, {key.tenant, key.user, key.session},
                            [&](const Row& row) {
                              session.version = row.Int(0);
                              return row.Parse(1, session.record);
                            }));
  session.shared_preamble = session.record.shared_preamble();
  if (session.shared_preamble == 0) return session;
  ASSIGN_OR_RETURN(storage::SharedText text, ReadText(txn, key, session.shared_preamble));
  session.record.mutable_preamble()->Swap(text.mutable_preamble());
  session.record.clear_shared_preamble();
  return session;
}

absl::StatusOr<SessionRow> ReadExistingSession(Transaction& txn, const SessionKey& key) {
  ASSIGN_OR_RETURN(SessionRow session, ReadSession(txn, key));
  if (session.version != 0) return session;
  return absl::NotFoundError(absl::StrCat("user \"", key.user, "\" has no session \"", key.session, "\""));
}

absl::StatusOr<bool> WriteSession(Transaction& txn, const SessionRow& row) {
  const SessionKey& key = row.key;
  ASSIGN_OR_RETURN(const std::string body, SharePreamble(txn, row));
  const storage::Parent& parent = row.record.parent();
  if (row.version == 0) {
    return txn.Number(
        "INSERT INTO sessions VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 1) ON CONFLICT DO NOTHING RETURNING 1",
        {key.tenant, key.user, key.session, RandomStamp(), row.record.updated(), Blob{body},
         int64_t{row.record.transient() ? 1 : 0}, parent.session(), parent.sequence()});
  }
  return txn.Number("UPDATE sessions SET version = $4, updated = $5, body = $6, parent = $7, shared = $8" IN_SESSION
                    " AND version = $9 RETURNING 1",
                    {key.tenant, key.user, key.session, RandomStamp(), row.record.updated(), Blob{body},
                     parent.session(), parent.sequence(), row.version});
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

absl::StatusOr<std::vector<SessionKey>> ReadChildren(Transaction& txn, const SessionKey& key, int64_t sequence) {
  return QueryKeys(txn, SESSION_KEYS OF_USER " AND parent = $3 AND shared > 0 AND shared > $4",
                   {key.tenant, key.user, key.session, sequence});
}

absl::Status CopyMessages(Transaction& txn, const SessionKey& key, int64_t first, int64_t last,
                          const std::string& other) {
  ASSIGN_OR_RETURN(const std::vector<Run> runs, RunsOf(txn, key, first, last));
  for (const Run& run : runs) {
    const std::vector<Value> values = {key.tenant, key.user, run.key.session, other, run.first, run.last};
    RETURN_IF_ERROR(
        txn.Run("INSERT INTO messages SELECT tenant, user_id, CAST($4 AS TEXT), sequence, fingerprint, body, original "
                "FROM messages" IN_SESSION " AND sequence BETWEEN $5 AND $6",
                values));
    RETURN_IF_ERROR(txn.Run(
        "INSERT INTO checkpoints SELECT tenant, user_id, CAST($4 AS TEXT), sequence, body FROM checkpoints" IN_SESSION
        " AND sequence BETWEEN $5 AND $6 ON CONFLICT DO NOTHING",
        values));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<SessionKey>> ReadUnpagedSessions(Transaction& txn, int64_t limit) {
  return QueryKeys(txn, SESSION_KEYS " WHERE paged = 0 ORDER BY updated DESC LIMIT $1", {limit});
}

absl::StatusOr<int64_t> CountUnpagedSessions(Transaction& txn) {
  return txn.Number("SELECT COUNT(*) FROM sessions WHERE paged = 0", {});
}

absl::Status MarkPaged(Transaction& txn, const SessionKey& key) {
  return txn.Run("UPDATE sessions SET paged = 1" IN_SESSION, {key.tenant, key.user, key.session});
}

absl::Status DeleteSessionRows(Transaction& txn, const SessionKey& key) {
  for (const TextUse use : {TextUse::kPreamble, TextUse::kCalls}) RETURN_IF_ERROR(ReleaseTexts(txn, key, use));
  RETURN_IF_ERROR(TruncateSession(txn, key, -1));
  RETURN_IF_ERROR(DeleteCalls(txn, key, 0, kNewest));
  RETURN_IF_ERROR(txn.Run("DELETE FROM requests" IN_SESSION, {key.tenant, key.user, key.session}));
  return txn.Run("DELETE FROM sessions" IN_SESSION, {key.tenant, key.user, key.session});
}

absl::Status InsertMessage(Transaction& txn, const SessionKey& key, const StoredMessage& row) {
  const v1::Message& message = row.entry.message();
  return txn.Run("INSERT INTO messages VALUES ($1, $2, $3, $4, $5, $6, $7)",
                 {key.tenant, key.user, key.session, message.sequence(),
                  static_cast<int64_t>(row.fingerprint.value_or(ContentFingerprint(message))),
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
  ASSIGN_OR_RETURN(const std::vector<Run> runs, RunsOf(txn, key, first, last));
  for (const Run& run : runs) {
    RETURN_IF_ERROR(txn.Query("SELECT body FROM messages" IN_SESSION
                              " AND sequence BETWEEN $4 AND $5 ORDER BY sequence",
                              {key.tenant, key.user, run.key.session, run.first, run.last}, [&](const Row& row) {
                                storage::LogEntry entry;
                                RETURN_IF_ERROR(row.Parse(0, entry));
                                each(std::move(entry));
                                return absl::OkStatus();
                              }));
  }
  return absl::OkStatus();
}

absl::StatusOr<StoredMessage> ReadMessage(Transaction& txn, const SessionKey& key, int64_t sequence) {
  StoredMessage message;
  ASSIGN_OR_RETURN(const std::vector<Run> runs, RunsOf(txn, key, sequence, sequence));
  RETURN_IF_ERROR(txn.Query("SELECT body, original FROM messages" IN_SESSION " AND sequence = $4",
                            {key.tenant, key.user, runs.front().key.session, sequence}, [&](const Row& row) {
                              message.original = row.Text(1);
                              return row.Parse(0, message.entry);
                            }));
  if (message.entry.has_message()) return message;
  return absl::NotFoundError(absl::StrCat("session \"", key.session, "\" has no message ", sequence));
}

absl::StatusOr<std::vector<uint64_t>> ReadFingerprints(Transaction& txn, const SessionKey& key, int64_t first) {
  std::vector<uint64_t> fingerprints;
  ASSIGN_OR_RETURN(const std::vector<Run> runs, RunsOf(txn, key, first, kNewest));
  for (const Run& run : runs) {
    RETURN_IF_ERROR(txn.Query("SELECT fingerprint FROM messages" IN_SESSION
                              " AND sequence BETWEEN $4 AND $5 ORDER BY sequence",
                              {key.tenant, key.user, run.key.session, run.first, run.last}, [&](const Row& row) {
                                fingerprints.push_back(row.Int(0));
                                return absl::OkStatus();
                              }));
  }
  return fingerprints;
}

absl::Status TruncateSession(Transaction& txn, const SessionKey& key, int64_t sequence) {
  RETURN_IF_ERROR(
      txn.Run("DELETE FROM messages" IN_SESSION " AND sequence > $4", {key.tenant, key.user, key.session, sequence}));
  RETURN_IF_ERROR(TruncateJobs(txn, key, sequence));
  RETURN_IF_ERROR(
      txn.Run("DELETE FROM revisions" IN_SESSION " AND sequence > $4", {key.tenant, key.user, key.session, sequence}));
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
  std::optional<storage::Checkpoint> checkpoint;
  ASSIGN_OR_RETURN(std::vector<Run> runs, RunsOf(txn, key, 0, sequence));
  for (; !runs.empty() && !checkpoint; runs.pop_back()) {
    RETURN_IF_ERROR(txn.Query("SELECT body FROM checkpoints" IN_SESSION
                              " AND sequence <= $4 ORDER BY sequence DESC LIMIT 1",
                              {key.tenant, key.user, runs.back().key.session, runs.back().last},
                              [&](const Row& row) { return row.Parse(0, checkpoint.emplace()); }));
  }
  if (checkpoint && checkpoint->has_digest()) Upgrade(*checkpoint->mutable_digest());
  return std::move(checkpoint).value_or(storage::Checkpoint());
}

absl::Status WriteCheckpoint(Transaction& txn, const SessionKey& key, const storage::Checkpoint& checkpoint) {
  return txn.Run(
      "INSERT INTO checkpoints VALUES ($1, $2, $3, $4, $5) "
      "ON CONFLICT (tenant, user_id, session_id, sequence) DO UPDATE SET body = $5",
      {key.tenant, key.user, key.session, checkpoint.sequence(), Blob{checkpoint.SerializeAsString()}});
}

}  // namespace contextd
