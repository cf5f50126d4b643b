#include "memory/store/tables/embedding.h"

#include <set>

#include "memory/store/tables/sql.h"
#include "memory/store/tables/users.h"

#define WITH_GENERATION(rows)                            \
  "SELECT tenant, user_id, generation, body FROM (" rows \
  ") AS waiting JOIN users USING (tenant, user_id) ORDER BY tenant, user_id"

// With "=", PostgreSQL drops the column from an ORDER BY. It may then walk the primary key, past every row that is
// done.
#define IS_NEW "embedder IN ('', '')"

namespace contextd {
namespace {

constexpr size_t kUsersInBatch = 16;

absl::Status Collect(Transaction& txn, absl::string_view sql, absl::Span<const Value> parameters,
                     std::vector<Unembedded>& found) {
  return txn.Query(sql, parameters, [&](const Row& row) {
    if (row.Int(2) == kBeingErased) return absl::OkStatus();
    found.push_back({.key = {row.Text(0), row.Text(1)}, .generation = row.Int(2)});
    return row.Parse(3, found.back().memory);
  });
}

}  // namespace

absl::StatusOr<std::vector<Unembedded>> ReadNewMemories(Transaction& txn, Rota& rota, Lane lane, int64_t limit) {
  std::set<std::pair<std::string, std::string>> users;
  while (users.size() < kUsersInBatch) {
    ASSIGN_OR_RETURN(const std::optional<UserKey> user, rota.Next(txn, "memories WHERE " IS_NEW " AND id % $1 = $2",
                                                                  "embedder, tenant, user_id", {lane.of, lane.index}));
    if (!user || !users.emplace(user->tenant, user->user).second) break;
  }
  std::vector<Unembedded> found;
  for (const auto& [tenant, user] : users) {
    RETURN_IF_ERROR(Collect(txn,
                            WITH_GENERATION("SELECT tenant, user_id, body FROM memories" OF_USER " AND " IS_NEW
                                            " AND id % $3 = $4 ORDER BY embedder LIMIT $5"),
                            {tenant, user, lane.of, lane.index, std::max<int64_t>(limit / std::ssize(users), 1)},
                            found));
  }
  return found;
}

// Two ranges use the index; "<>" would read every row.
absl::StatusOr<std::vector<Unembedded>> ReadUnembedded(Transaction& txn, absl::string_view embedder, Lane lane,
                                                       int64_t limit) {
  std::vector<Unembedded> found;
  RETURN_IF_ERROR(Collect(
      txn,
      WITH_GENERATION("SELECT tenant, user_id, body FROM memories WHERE embedder < $1 AND id % $3 = $4 UNION ALL "
                      "SELECT tenant, user_id, body FROM memories WHERE embedder > $1 AND id % $3 = $4 LIMIT $2"),
      {embedder, limit, lane.of, lane.index}, found));
  return found;
}

absl::StatusOr<int64_t> CountUnembedded(Transaction& txn, absl::string_view embedder) {
  return txn.Number(
      COUNT_SOME("SELECT 1 FROM memories WHERE embedder < $1 UNION ALL SELECT 1 FROM memories WHERE embedder > $1"),
      {embedder});
}

absl::StatusOr<int64_t> CountUnembedded(Transaction& txn, const Scope& scope, absl::string_view embedder) {
  return txn.Number("SELECT COUNT(*) FROM memories" OF_USER
                    " AND namespace || '' = $3 AND (embedder < $4 OR embedder > $4)",
                    {scope.tenant, scope.user, scope.memory_namespace, embedder});
}

absl::Status WriteVector(Transaction& txn, const Unembedded& source, absl::string_view embedder, const Vector& vector) {
  const UserKey& key = source.key;
  ASSIGN_OR_RETURN(const UserRow user, ContinueUserWrite(txn, key));
  if (user.generation != source.generation) return absl::OkStatus();
  // After a restore, the id may be another memory's.
  return txn.Run(
      "UPDATE memories SET revision = $4, embedder = $5, vector = $6" OF_USER " AND id = $3 AND time = $7",
      {key.tenant, key.user, source.memory.id(), user.revision, embedder, Blob{vector}, source.memory.time()});
}

absl::StatusOr<std::string> AnnounceEmbedder(Transaction& txn, const Announcement& announcement) {
  const int64_t now = absl::ToUnixMicros(announcement.now);
  const int64_t lapsed = absl::ToUnixMicros(announcement.now - announcement.lease);
  // An outage makes every model lapse, and must not change their order.
  RETURN_IF_ERROR(
      txn.Run("INSERT INTO embedders VALUES ($1, $2, $2) ON CONFLICT (embedder) DO UPDATE SET seen = $2, "
              "since = CASE WHEN embedders.seen < $3 THEN $2 ELSE embedders.since END",
              {announcement.embedder, now, announcement.is_first ? lapsed : 0}));
  std::string leader;
  RETURN_IF_ERROR(txn.Query("SELECT embedder FROM embedders WHERE seen >= $1 ORDER BY since DESC, embedder LIMIT 1",
                            {lapsed}, [&](const Row& row) {
                              leader = row.Text(0);
                              return absl::OkStatus();
                            }));
  return leader;
}

}  // namespace contextd
