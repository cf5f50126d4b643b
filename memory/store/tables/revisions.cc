#include "memory/store/tables/revisions.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "memory/session/message.h"
#include "memory/store/tables/sessions.h"
#include "memory/store/tables/sql.h"

namespace contextd {

absl::Status WriteRevision(Transaction& txn, const SessionKey& key, const Revision& revision) {
  if (revision.restored)
    return txn.Run("DELETE FROM revisions" IN_SESSION " AND sequence = $4",
                   {key.tenant, key.user, key.session, revision.sequence});
  // The body of a dropped message says whether it was retracted.
  v1::Message dropped;
  dropped.set_redacted(revision.retracted);
  const uint64_t fingerprint = revision.message ? ContentFingerprint(*revision.message) : kDropped;
  return txn.Run(
      "INSERT INTO revisions VALUES ($1, $2, $3, $4, $5, $6) "
      "ON CONFLICT (tenant, user_id, session_id, sequence) DO UPDATE SET fingerprint = $5, body = $6",
      {key.tenant, key.user, key.session, revision.sequence, static_cast<int64_t>(fingerprint),
       Blob{revision.message.value_or(dropped).SerializeAsString()}});
}

absl::StatusOr<std::vector<Revision>> ReadRevisions(Transaction& txn, const SessionKey& key, int64_t first,
                                                    int64_t last) {
  std::vector<Revision> revisions;
  RETURN_IF_ERROR(txn.Query("SELECT sequence, fingerprint, body FROM revisions" IN_SESSION
                            " AND sequence BETWEEN $4 AND $5 ORDER BY sequence",
                            {key.tenant, key.user, key.session, first, last}, [&](const Row& row) {
                              v1::Message body;
                              RETURN_IF_ERROR(row.Parse(2, body));
                              const bool dropped = std::cmp_equal(row.Int(1), kDropped);
                              revisions.push_back({row.Int(0), dropped ? std::nullopt : std::optional(body),
                                                   dropped && body.redacted()});
                              return absl::OkStatus();
                            }));
  return revisions;
}

absl::Status ReadRevisedEntries(Transaction& txn, const SessionKey& key, int64_t first, int64_t last,
                                absl::FunctionRef<void(storage::LogEntry)> each) {
  ASSIGN_OR_RETURN(const std::vector<Revision> revisions, ReadRevisions(txn, key, first, last));
  return ReadEntries(txn, key, first, last, [&](storage::LogEntry entry) {
    const auto found = std::ranges::lower_bound(revisions, entry.message().sequence(), {}, &Revision::sequence);
    const bool revised = found != revisions.end() && found->sequence == entry.message().sequence();
    if (revised && found->retracted) return;
    if (revised) *entry.mutable_message() = found->message.value_or(entry.message());
    each(std::move(entry));
  });
}

absl::Status ReviseFingerprints(Transaction& txn, const SessionKey& key, std::vector<uint64_t>& fingerprints) {
  return txn.Query("SELECT sequence, fingerprint FROM revisions" IN_SESSION " AND sequence BETWEEN 1 AND $4",
                   {key.tenant, key.user, key.session, int64_t{std::ssize(fingerprints)}}, [&](const Row& row) {
                     fingerprints[row.Int(0) - 1] = row.Int(1);
                     return absl::OkStatus();
                   });
}

absl::Status CopyRevisions(Transaction& txn, const SessionKey& key, int64_t first, int64_t last,
                           const std::string& other) {
  return txn.Run(
      "INSERT INTO revisions SELECT tenant, user_id, CAST($4 AS TEXT), sequence, fingerprint, body FROM "
      "revisions" IN_SESSION " AND sequence BETWEEN $5 AND $6 ON CONFLICT DO NOTHING",
      {key.tenant, key.user, key.session, other, first, last});
}

absl::Status DeleteRevisedText(Transaction& txn, const SessionKey& key, int64_t sequence) {
  return txn.Run("DELETE FROM revisions" IN_SESSION " AND sequence = $4 AND fingerprint <> 0",
                 {key.tenant, key.user, key.session, sequence});
}

}  // namespace contextd
