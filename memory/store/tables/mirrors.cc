#include "memory/store/tables/mirrors.h"

#include <endian.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "memory/store/tables/sql.h"

namespace contextd {
namespace {

// A cosine is read as a whole number.
constexpr float kCosineUnit = 1e6;

// `sql` has @ for the mirror's table.
std::string On(const Mirror& mirror, absl::string_view sql) {
  return absl::StrReplaceAll(sql, {{"@>", "@>"}, {"@", absl::StrCat("mirror_", absl::Hex(mirror.stamp))}});
}

std::string ArrayOf(const std::vector<MirrorTerm>& terms) { return absl::StrCat("{", absl::StrJoin(terms, ","), "}"); }

// A cosine does not depend on the scale, and a half float holds each byte exactly. Empty for no vector.
std::string Literal(absl::string_view vector) {
  const auto number = [](std::string* out, char byte) { absl::StrAppend(out, int{static_cast<int8_t>(byte)}); };
  return vector.empty() ? "" : absl::StrCat("[", absl::StrJoin(vector.substr(sizeof(float)), ",", number), "]");
}

// After a header, each element has its size and then its value.
std::vector<MirrorTerm> ReadArray(absl::string_view binary) {
  constexpr size_t kFirstValue = 24;
  std::vector<MirrorTerm> terms;
  for (size_t at = kFirstValue; at < binary.size(); at += 2 * sizeof(MirrorTerm)) {
    uint32_t value = 0;
    std::memcpy(&value, &binary[at], sizeof(value));
    terms.push_back(static_cast<MirrorTerm>(be32toh(value)));
  }
  return terms;
}

}  // namespace

absl::StatusOr<int64_t> FindPgvector(Transaction& txn) {
  return txn.Number(
      "SELECT CAST(oid AS BIGINT) FROM pg_extension WHERE extname = 'vector' AND to_regtype('halfvec') IS NOT NULL "
      "AND extversion !~ '^0[.][0-7][.]'",
      {});
}

absl::StatusOr<std::optional<Mirror>> ReadMirror(Transaction& txn, const Scope& collection) {
  std::optional<Mirror> mirror;
  RETURN_IF_ERROR(txn.Query("SELECT stamp, origin, revision, id, pruned, ready FROM mirrors" OF_COLLECTION,
                            {collection.tenant, collection.memory_namespace}, [&](const Row& row) {
                              mirror = {collection, row.Int(0), row.Text(1),    row.Int(2),
                                        row.Int(3), row.Int(4), row.Int(5) != 0};
                              return absl::OkStatus();
                            }));
  return mirror;
}

absl::StatusOr<std::vector<Scope>> ReadMirroredCollections(Transaction& txn) {
  std::vector<Scope> found;
  RETURN_IF_ERROR(txn.Query("SELECT tenant, collection FROM mirrors", {}, [&](const Row& row) {
    found.push_back(Scope::OfKnowledge(row.Text(0), row.Text(1)));
    return absl::OkStatus();
  }));
  return found;
}

absl::StatusOr<bool> LockMirror(Transaction& txn, const Scope& collection) {
  ASSIGN_OR_RETURN(const int64_t ours,
                   txn.Number("SELECT pg_try_advisory_xact_lock" LOCK_NAMED, {"mirror " + collection.Joined()}));
  return ours != 0;
}

absl::Status CreateMirror(Transaction& txn, const Mirror& mirror, size_t dimensions) {
  RETURN_IF_ERROR(txn.Run(
      On(mirror, absl::StrCat("CREATE TABLE @ (id BIGINT PRIMARY KEY, embedding halfvec(", dimensions,
                              "), terms INT[] NOT NULL, repeats INT[] NOT NULL) WITH (toast_tuple_target = 8160)")),
      {}));
  RETURN_IF_ERROR(txn.Run(
      On(mirror, "CREATE TABLE @_terms (term INT PRIMARY KEY, holders BIGINT NOT NULL) WITH (fillfactor = 50)"), {}));
  return WriteMirror(txn, mirror);
}

absl::Status WriteMirror(Transaction& txn, const Mirror& mirror) {
  return txn.Run(
      "INSERT INTO mirrors VALUES ($1, $2, $3, $4, $5, $6, $7, $8) "
      "ON CONFLICT (tenant, collection) DO UPDATE SET revision = $5, id = $6, pruned = $7, ready = $8",
      {mirror.collection.tenant, mirror.collection.memory_namespace, mirror.stamp, mirror.origin, mirror.revision,
       mirror.id, mirror.pruned, int64_t{mirror.ready ? 1 : 0}});
}

absl::Status IndexMirror(Transaction& txn, const Mirror& mirror) {
  // With pgvector's defaults, a search can stay among many chunks on one wrong subject, however long it goes on.
  RETURN_IF_ERROR(txn.Run(
      On(mirror, "CREATE INDEX ON @ USING hnsw (embedding halfvec_cosine_ops) WITH (m = 24, ef_construction = 128)"),
      {}));
  // Every search reads all that is pending.
  RETURN_IF_ERROR(txn.Run(On(mirror, "CREATE INDEX ON @ USING gin (terms) WITH (gin_pending_list_limit = 256)"), {}));
  return txn.Run(On(mirror, "ANALYZE @"), {});
}

absl::Status DropMirror(Transaction& txn, const Mirror& mirror) {
  RETURN_IF_ERROR(txn.Run(On(mirror, "DROP TABLE IF EXISTS @, @_terms"), {}));
  return txn.Run("DELETE FROM mirrors" OF_COLLECTION, {mirror.collection.tenant, mirror.collection.memory_namespace});
}

absl::Status ReadUnmirrored(Transaction& txn, Mirror& mirror, absl::string_view embedder, int64_t limit,
                            absl::FunctionRef<void(const storage::Memory&, Vector)> each) {
  const Scope& scope = mirror.collection;
  return txn.Query("SELECT revision, body, embedder, vector FROM memories" OF_USER
                   " AND namespace = $3 AND (revision, id) > ($4, $5) ORDER BY revision, id LIMIT $6",
                   {scope.tenant, scope.user, scope.memory_namespace, mirror.revision, mirror.id, limit},
                   [&](const Row& row) {
                     storage::Memory chunk;
                     RETURN_IF_ERROR(row.Parse(1, chunk));
                     mirror.revision = row.Int(0);
                     mirror.id = chunk.id();
                     each(chunk, row.Bytes(2) == embedder ? row.Text(3) : Vector());
                     return absl::OkStatus();
                   });
}

absl::Status AddToMirror(Transaction& txn, const Mirror& mirror, absl::Span<const MirroredChunk> chunks) {
  std::string rows;
  for (const MirroredChunk& chunk : chunks) {
    std::vector<MirrorTerm> sorted = chunk.terms;
    std::ranges::sort(sorted);
    std::vector<MirrorTerm> terms;
    std::vector<MirrorTerm> repeats;
    for (const MirrorTerm term : sorted) (!terms.empty() && terms.back() == term ? repeats : terms).push_back(term);
    absl::StrAppend(&rows, rows.empty() ? "{" : ",", "\"", chunk.id, ";", Literal(chunk.vector), ";", ArrayOf(terms),
                    ";", ArrayOf(repeats), "\"");
  }
  // A row that was inserted, and not updated, has no xmax.
  return txn.Run(On(mirror, R"(
WITH put AS (
  INSERT INTO @ SELECT CAST(part[1] AS BIGINT), CAST(NULLIF(part[2], '') AS halfvec), CAST(part[3] AS INT[]), CAST(part[4] AS INT[])
  FROM unnest(CAST($1 AS TEXT[])) AS given, string_to_array(given, ';') AS part
  ON CONFLICT (id) DO UPDATE SET embedding = excluded.embedding RETURNING terms, xmax = 0 AS fresh)
INSERT INTO @_terms SELECT term, COUNT(*) FROM (SELECT unnest(terms) AS term FROM put WHERE fresh) AS held GROUP BY term
ON CONFLICT (term) DO UPDATE SET holders = @_terms.holders + excluded.holders)"),
                 {rows + "}"});
}

absl::Status PruneMirror(Transaction& txn, const Mirror& mirror) {
  const Scope& scope = mirror.collection;
  RETURN_IF_ERROR(txn.Run(On(mirror, R"(
WITH gone AS (
  DELETE FROM @ WHERE id IN (SELECT id FROM @ EXCEPT SELECT id FROM memories)" OF_USER
                                     R"( AND namespace = $3) RETURNING terms)
UPDATE @_terms SET holders = holders - lost.count
FROM (SELECT unnest(terms) AS term, COUNT(*) FROM gone GROUP BY 1) AS lost WHERE @_terms.term = lost.term)"),
                          {scope.tenant, scope.user, scope.memory_namespace}));
  return txn.Run(On(mirror, "DELETE FROM @_terms WHERE holders <= 0"), {});
}

absl::StatusOr<std::map<MirrorTerm, int64_t>> CountHolders(Transaction& txn, const Mirror& mirror,
                                                           const std::vector<MirrorTerm>& terms) {
  std::map<MirrorTerm, int64_t> holders;
  RETURN_IF_ERROR(txn.Query(On(mirror, "SELECT term, holders FROM @_terms WHERE term = ANY(CAST($1 AS INT[]))"),
                            {ArrayOf(terms)}, [&](const Row& row) {
                              holders[static_cast<MirrorTerm>(row.Int(0))] = row.Int(1);
                              return absl::OkStatus();
                            }));
  return holders;
}

absl::StatusOr<std::vector<MirroredChunk>> SearchMirror(Transaction& txn, const Mirror& mirror,
                                                        const MirrorSearch& search) {
  // The graph is searched until enough chunks have passed the filter.
  RETURN_IF_ERROR(txn.Run(
      "SELECT set_config('hnsw.ef_search', '500', true), set_config('hnsw.iterative_scan', 'relaxed_order', true)",
      {}));
  // "|| '{}'" and "+ 0" each keep the planner off an index.
  const std::string terms = search.narrow ? "terms" : "(terms || '{}')";
  const std::string allowed = absl::StrCat("SELECT id FROM @ WHERE ", terms, " && CAST($2 AS INT[]) AND ",
                                           search.labels.empty() ? "(terms || '{}')" : terms, " @> CAST($3 AS INT[])");
  const std::string distance = "(embedding <=> (SELECT CAST(NULLIF($1, '') AS halfvec)))";
  const auto limit = [](bool wanted, int64_t most) { return wanted ? most : 0; };
  std::vector<MirroredChunk> found;
  RETURN_IF_ERROR(
      txn.Query(On(mirror, absl::StrCat("SELECT id, terms || repeats, CAST((1 - NULLIF(", distance,
                                        ", 'NaN')) * 1e6 AS BIGINT) FROM @ WHERE id = ANY(ARRAY((", allowed,
                                        " ORDER BY ", distance, search.narrow ? " + 0" : "", " LIMIT $4) UNION ALL (",
                                        allowed, " AND terms && CAST($5 AS INT[]) LIMIT $6) UNION ALL (", allowed,
                                        " AND terms @> CAST($7 AS INT[]) LIMIT $8)))")),
                {Literal(search.vector), ArrayOf(search.audiences), ArrayOf(search.labels),
                 limit(!search.vector.empty(), search.nearest), ArrayOf(search.rare),
                 limit(!search.rare.empty(), search.most_rare), ArrayOf(search.joint),
                 limit(!search.joint.empty(), search.most_joint)},
                [&](const Row& row) {
                  found.push_back({.id = row.Int(0), .terms = ReadArray(row.Bytes(1))});
                  if (!row.Bytes(2).empty()) found.back().cosine = static_cast<float>(row.Int(2)) / kCosineUnit;
                  return absl::OkStatus();
                }));
  return found;
}

}  // namespace contextd
