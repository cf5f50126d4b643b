#include "memory/store/tables/rulings.h"

#include "memory/store/tables/sql.h"

namespace contextd {

absl::Status WriteRuling(Transaction& txn, const SessionKey& stem, int64_t sequence, uint64_t subject,
                         const storage::Ruling& ruling) {
  return txn.Run(
      "INSERT INTO rulings VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (tenant, user_id, subject, session_id) "
      "DO UPDATE SET sequence = excluded.sequence, body = excluded.body",
      {stem.tenant, stem.user, static_cast<int64_t>(subject), stem.session, sequence,
       Blob{ruling.SerializeAsString()}});
}

absl::StatusOr<bool> HasRulings(Transaction& txn, const UserKey& key) {
  return txn.Number("SELECT 1 FROM rulings" OF_USER " LIMIT 1", {key.tenant, key.user});
}

absl::StatusOr<bool> HasRulingOn(Transaction& txn, const SessionKey& stem, int64_t first, int64_t last) {
  return txn.Number("SELECT 1 FROM rulings" IN_SESSION " AND sequence BETWEEN $4 AND $5 LIMIT 1",
                    {stem.tenant, stem.user, stem.session, first, last});
}

absl::StatusOr<std::optional<storage::Ruling>> ReadRuling(Transaction& txn, const SessionKey& stem, uint64_t subject,
                                                          bool of_any) {
  std::optional<storage::Ruling> ruling;
  RETURN_IF_ERROR(txn.Query(
      "SELECT body, session_id FROM rulings" OF_USER " AND subject = $4 ORDER BY session_id <> $3 LIMIT 1",
      {stem.tenant, stem.user, stem.session, static_cast<int64_t>(subject)}, [&](const Row& row) -> absl::Status {
        const bool own = row.Bytes(1) == stem.session;
        if (own || of_any) RETURN_IF_ERROR(row.Parse(0, ruling.emplace()));
        // These two are about the messages around it.
        if (ruling && !own) ruling->mutable_changed()->clear_reach();
        if (ruling && !own) ruling->mutable_changed()->clear_settled();
        return absl::OkStatus();
      }));
  return ruling;
}

absl::StatusOr<Redactions> ReadRedactions(Transaction& txn, const UserKey& key) {
  Redactions found;
  RETURN_IF_ERROR(txn.Query("SELECT subject, session_id, body FROM rulings" OF_USER " AND sequence = 0",
                            {key.tenant, key.user}, [&](const Row& row) -> absl::Status {
                              RedactionRow each{std::string(row.Bytes(1))};
                              RETURN_IF_ERROR(row.Parse(2, each.ruling));
                              if (each.ruling.has_redacted()) found.emplace(row.Int(0), std::move(each));
                              return absl::OkStatus();
                            }));
  return found;
}

absl::Status RedactRulings(Transaction& txn, const SessionKey& stem, int64_t sequence) {
  storage::Ruling deleted;
  deleted.set_deleted(true);
  return txn.Run("UPDATE rulings SET body = $5" IN_SESSION " AND sequence = $4",
                 {stem.tenant, stem.user, stem.session, sequence, Blob{deleted.SerializeAsString()}});
}

absl::Status DeleteRulings(Transaction& txn, const SessionKey& stem) {
  return txn.Run("DELETE FROM rulings" IN_SESSION, {stem.tenant, stem.user, stem.session});
}

}  // namespace contextd
