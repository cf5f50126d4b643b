#include "memory/store/tables/snapshots.h"

#include "memory/store/tables/sql.h"

namespace contextd {
namespace {

constexpr size_t kPartBytes = 512 << 10;

// No namespace holds a newline.
std::string PartName(const Scope& scope, size_t part) {
  return part == 0 ? scope.memory_namespace : absl::StrCat(scope.memory_namespace, "\n", part);
}

}  // namespace

absl::Status ReadSnapshot(const CallContext& call, Store& store, const Scope& scope, absl::string_view embedder,
                          MemoryFile& graph) {
  bool found = true;
  for (size_t part = 0; std::exchange(found, false); ++part) {
    RETURN_IF_ERROR(store.Read(call, [&](Transaction& txn) {
      return txn.Query("SELECT graph FROM snapshots" OF_USER " AND namespace = $3 AND embedder = $4",
                       {scope.tenant, scope.user, PartName(scope, part), embedder}, [&](const Row& row) {
                         found = true;
                         return graph.Append(row.Bytes(0));
                       });
    }));
  }
  return absl::OkStatus();
}

absl::Status WriteSnapshot(const CallContext& call, Store& store, const Scope& scope, const Origin& origin,
                           int64_t revision, absl::string_view graph) {
  for (size_t part = 0;; ++part) {
    const absl::string_view bytes = absl::ClippedSubstr(graph, part * kPartBytes, kPartBytes);
    const std::string name = PartName(scope, part);
    ASSIGN_OR_RETURN(const int64_t changed, store.Change(call, [&](Transaction& txn) -> absl::StatusOr<int64_t> {
      ASSIGN_OR_RETURN(const UserRow user, ContinueUserWrite(txn, scope));
      if (user.generation != origin.generation || txn.lineage() != origin.lineage || user.last_deletion > revision)
        return 0;
      // The graph before may have had more parts.
      if (bytes.empty())
        return txn.Number("DELETE FROM snapshots" OF_USER " AND namespace = $3 RETURNING 1",
                          {scope.tenant, scope.user, name});
      return txn.Number(
          "INSERT INTO snapshots VALUES ($1, $2, $3, $4, $5) "
          "ON CONFLICT (tenant, user_id, namespace) DO UPDATE SET embedder = $4, graph = $5 RETURNING 1",
          {scope.tenant, scope.user, name, origin.embedder, Blob{bytes}});
    }));
    if (changed == 0) return absl::OkStatus();
  }
}

}  // namespace contextd
