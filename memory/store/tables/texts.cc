#include "memory/store/tables/texts.h"

#include "base/fingerprint.h"
#include "base/status.h"
#include "memory/store/tables/sql.h"

namespace contextd {

absl::StatusOr<bool> UseText(Transaction& txn, const SessionKey& key, TextUse use, const storage::SharedText& text) {
  const std::string body = text.SerializeAsString();
  const auto digest = static_cast<int64_t>(Fingerprint(body));
  const std::vector<Value> row = {key.tenant, key.user, digest, Blob{body}};
  RETURN_IF_ERROR(txn.Run("INSERT INTO texts VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING", row));
  ASSIGN_OR_RETURN(const int64_t same, txn.Number("SELECT 1 FROM texts" OF_USER " AND digest = $3 AND body = $4", row));
  if (same == 0) return false;
  RETURN_IF_ERROR(txn.Run("INSERT INTO text_uses VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
                          {key.tenant, key.user, key.session, static_cast<int64_t>(use), digest}));
  return true;
}

absl::StatusOr<storage::SharedText> ReadText(Transaction& txn, const UserKey& key, uint64_t digest) {
  std::optional<storage::SharedText> text;
  RETURN_IF_ERROR(txn.Query("SELECT body FROM texts" OF_USER " AND digest = $3",
                            {key.tenant, key.user, static_cast<int64_t>(digest)},
                            [&](const Row& row) { return row.Parse(0, text.emplace()); }));
  if (!text) return absl::DataLossError("the store lacks a system prompt or a list of tools that a session uses");
  return *std::move(text);
}

absl::Status CopyUsesOfCalls(Transaction& txn, const SessionKey& key, const std::string& other) {
  return txn.Run(
      "INSERT INTO text_uses SELECT tenant, user_id, CAST($4 AS TEXT), kind, digest FROM text_uses" IN_SESSION
      " AND kind = $5 ON CONFLICT DO NOTHING",
      {key.tenant, key.user, key.session, other, static_cast<int64_t>(TextUse::kCalls)});
}

absl::Status ReleaseTexts(Transaction& txn, const SessionKey& key, TextUse use, uint64_t kept) {
  std::vector<int64_t> digests;
  RETURN_IF_ERROR(txn.Query("DELETE FROM text_uses" IN_SESSION " AND kind = $4 AND digest <> $5 RETURNING digest",
                            {key.tenant, key.user, key.session, static_cast<int64_t>(use), static_cast<int64_t>(kept)},
                            [&](const Row& row) {
                              digests.push_back(row.Int(0));
                              return absl::OkStatus();
                            }));
  for (const int64_t digest : digests) {
    RETURN_IF_ERROR(txn.Run("DELETE FROM texts" OF_USER
                            " AND digest = $3 AND NOT EXISTS (SELECT 1 FROM text_uses" OF_USER " AND digest = $3)",
                            {key.tenant, key.user, digest}));
  }
  return absl::OkStatus();
}

}  // namespace contextd
