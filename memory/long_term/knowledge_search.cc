#include "memory/long_term/knowledge_search.h"

#include "memory/long_term/mirrored.h"
#include "memory/store/tables/documents.h"
#include "memory/store/tables/memories.h"
#include "retrieval/gate.h"

namespace contextd {
namespace {

// A question is seldom in a page's words, or even in its language.
constexpr FusionOptions kFusion = {.vector_weight = 0.8F, .least_similarity = 0};

class Searcher {
 public:
  Searcher(CallContext& call, Store& store, LongTerm& long_term, const KnowledgeQuery& asked)
      : call_(call), store_(store), long_term_(long_term), asked_(asked) {}

  // Best first. Scores are comparable between collections.
  absl::StatusOr<std::vector<Hit>> Search(const std::string& name) {
    ASSIGN_OR_RETURN(std::vector<Hit> hits, Measure(Scope::OfKnowledge(call_.tenant(), name)));
    Fuse(absl::MakeSpan(hits), kFusion);
    KeepBest(hits, hits.size());
    if (asked_.gated) KeepPassages(hits);
    float strength = 0;
    for (const Hit& hit : hits) strength = std::max(strength, Strength(hit));
    for (Hit& hit : hits) hit.score *= strength;
    return hits;
  }

  // Gives them their text, and drops those that have gone.
  absl::StatusOr<std::vector<Recalled>> Read(const std::vector<Hit>& hits) const {
    std::vector<Recalled> chunks;
    if (hits.empty()) return chunks;
    std::vector<int64_t> ids(hits.size());
    std::ranges::transform(hits, ids.begin(), &Hit::id);
    RETURN_IF_ERROR(store_.Read(call_, [&](Transaction& txn) {
      return ReadMemories(
          txn, Scope::OfKnowledge(call_.tenant(), ""), ids, "", [&](const storage::Memory& chunk, const auto&) {
            if (Admits(chunk))
              chunks.push_back(
                  {*std::ranges::find(hits, chunk.id(), &Hit::id), std::make_shared<storage::Memory>(chunk)});
          });
    }));
    return chunks;
  }

 private:
  bool Admits(const storage::Memory& chunk) const {
    return HasAll(chunk.metadata(), asked_.filter) &&
           (chunk.metadata().empty() || Audiences::Of(chunk).Overlaps(asked_.audiences));
  }

  absl::StatusOr<std::vector<Hit>> Measure(const Scope& collection) {
    const Embedder* embedder = long_term_.embedder();
    const std::string identity = IdentityOf(embedder);
    bool open = false;
    std::optional<Mirror> mirror;
    RETURN_IF_ERROR(store_.Read(call_, [&](Transaction& txn) -> absl::Status {
      ASSIGN_OR_RETURN(const bool exists, HasDocuments(txn, collection));
      if (!exists && std::ranges::count(call_.missing_collections, collection.memory_namespace) == 0)
        call_.missing_collections.push_back(collection.memory_namespace);
      ASSIGN_OR_RETURN(const std::string audiences, ReadAudiences(txn, collection));
      open = exists && Audiences(audiences).Overlaps(asked_.audiences);
      ASSIGN_OR_RETURN(mirror, store_.shared() ? ReadyMirror(txn, collection, identity) : std::nullopt);
      return absl::OkStatus();
    }));
    if (!open) return std::vector<Hit>();
    Query query{asked_.question.Terms()};
    if (embedder != nullptr) {
      query.vector = embedder->ForAll().Embed(call_, asked_.question.Joined());
      query.unrelated = embedder->ForAll().Unrelated(asked_.question.Joined());
    }
    if (!mirror)
      return long_term_.SearchCollection(call_, collection, query,
                                         [&](const storage::Memory& chunk) { return Admits(chunk); });
    long_term_.Drop(collection);
    return store_.Fetch(call_, [&](Transaction& txn) {
      return SearchMirrored(txn, *mirror, identity, query, asked_.filter, asked_.audiences);
    });
  }

  CallContext& call_;
  Store& store_;
  LongTerm& long_term_;
  const KnowledgeQuery& asked_;
};

}  // namespace

absl::StatusOr<std::vector<Recalled>> SearchKnowledge(CallContext& call, Store& store, LongTerm& long_term,
                                                      absl::Span<const std::string> collections,
                                                      const KnowledgeQuery& query) {
  Searcher searcher(call, store, long_term, query);
  std::vector<Hit> hits;
  for (const std::string& collection : collections) {
    ASSIGN_OR_RETURN(const std::vector<Hit> found, searcher.Search(collection));
    hits.insert(hits.end(), found.begin(), found.end());
  }
  KeepBest(hits, hits.size());
  // An index may still hold some that have just been deleted.
  std::vector<Recalled> chunks;
  for (auto next = hits.begin(); next != hits.end() && chunks.size() < query.limit;) {
    const auto end = next + std::min<ptrdiff_t>(hits.end() - next, static_cast<ptrdiff_t>(query.limit));
    ASSIGN_OR_RETURN(const std::vector<Recalled> read, searcher.Read({std::exchange(next, end), end}));
    chunks.insert(chunks.end(), read.begin(), read.end());
  }
  KeepBest(chunks, query.limit);
  return chunks;
}

absl::StatusOr<bool> MayServe(Transaction& txn, const std::string& tenant, int64_t chunk, const Audiences& audiences) {
  ASSIGN_OR_RETURN(const std::optional<storage::Memory> read, ReadMemory(txn, Scope::OfKnowledge(tenant, ""), chunk));
  if (!read || !Audiences::Of(*read).Overlaps(audiences)) return false;
  ASSIGN_OR_RETURN(const std::string allowed, ReadAudiences(txn, Scope::OfKnowledge(tenant, read->memory_namespace())));
  return Audiences(allowed).Overlaps(audiences);
}

}  // namespace contextd
