#include "memory/store/tables/snapshots.h"

namespace contextd {

absl::StatusOr<std::string> ReadSnapshot(Transaction& txn, const Scope& scope, absl::string_view embedder) {
  std::string graph;
  RETURN_IF_ERROR(
      txn.Query("SELECT graph FROM snapshots WHERE tenant = $1 AND user_id = $2 AND namespace = $3 AND embedder = $4",
                {scope.tenant, scope.user, scope.memory_namespace, embedder}, [&](const Row& row) {
                  graph = row.Text(0);
                  return absl::OkStatus();
                }));
  return graph;
}

absl::Status WriteSnapshot(Transaction& txn, const Scope& scope, int64_t generation, absl::string_view embedder,
                           absl::string_view graph) {
  ASSIGN_OR_RETURN(const UserRow user, ContinueUserWrite(txn, scope));
  if (user.generation != generation) return absl::OkStatus();
  return txn.Run(
      "INSERT INTO snapshots VALUES ($1, $2, $3, $4, $5) "
      "ON CONFLICT (tenant, user_id, namespace) DO UPDATE SET embedder = $4, graph = $5",
      {scope.tenant, scope.user, scope.memory_namespace, embedder, Blob{graph}});
}

}  // namespace contextd
