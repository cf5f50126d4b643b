#include "memory/store/tables/links.h"

#include "base/status.h"
#include "memory/store/tables/sql.h"

namespace contextd {

absl::Status InsertLink(Transaction& txn, const SessionKey& key, int64_t sequence, int64_t link, int64_t created) {
  return txn.Run("INSERT INTO links VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
                 {key.tenant, key.user, key.session, sequence, link, created});
}

absl::StatusOr<std::vector<std::string>> ReadLinked(Transaction& txn, const UserKey& key, int64_t link, int64_t limit) {
  std::vector<std::string> sessions;
  RETURN_IF_ERROR(txn.Query("SELECT session_id FROM links" OF_USER " AND link = $3 ORDER BY created DESC LIMIT $4",
                            {key.tenant, key.user, link, limit}, [&](const Row& row) {
                              sessions.push_back(row.Text(0));
                              return absl::OkStatus();
                            }));
  return sessions;
}

absl::Status MoveLinks(Transaction& txn, const SessionKey& key, int64_t shared, const std::string& other) {
  return txn.Run("UPDATE links SET session_id = $4" IN_SESSION " AND sequence > $5",
                 {key.tenant, key.user, key.session, other, shared});
}

}  // namespace contextd
