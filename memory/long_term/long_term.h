#pragma once

#include <string>
#include <vector>

#include "memory/long_term/graph_keeper.h"
#include "memory/long_term/index_cache.h"
#include "retrieval/models/embedder.h"

namespace contextd {

// Searches the long-term tier through per-scope indexes, which are caches of the store: a search sees every commit
// before it, unless it sets CallContext::missed_index. Thread-safe.
class LongTerm {
 public:
  using Options = IndexCache::Options;

  // Without an embedder, searches use keywords alone.
  LongTerm(Store& store, const Embedder* embedder, Options options);

  // Best first. Embeds the question, unless `query` already has a vector or there is nothing to find.
  absl::StatusOr<std::vector<Recalled>> Search(CallContext& call, const Scope& scope, MemoryQuery& query);
  // Gives the chunks that searches of the tenant's collections found their text, and drops those that have gone.
  absl::Status ReadChunks(const CallContext& call, const std::string& tenant, std::vector<Recalled>& chunks);
  // For each key, the memory that is current, or null.
  absl::StatusOr<std::vector<MemoryPtr>> FindKeys(CallContext& call, const Scope& scope,
                                                  absl::Span<const std::string> keys, absl::Time now);

  // See GraphKeeper and IndexCache.
  absl::StatusOr<bool> Maintain(const CallContext& call) { return graphs_.Maintain(call); }
  void EvictIdle() { indexes_.EvictIdle(); }
  void Forget(const UserKey& key) { indexes_.Forget(key); }
  size_t bytes() { return indexes_.bytes(); }

 private:
  void EmbedOwnTurns(CallContext& call, ScopeIndex& cached, const MemoryQuery& query);
  // Leans the query toward the messages before the request, as far as the request goes on from them.
  void LeanToContext(CallContext& call, ScopeIndex& cached, MemoryQuery& query) const;

  Store& store_;
  const Embedder* const embedder_;
  IndexCache indexes_;
  GraphKeeper graphs_{store_, indexes_};
};

// For a call that is nothing but a search, and so must not answer from part of an index.
absl::Status CheckIndexesLoaded(const CallContext& call);

}  // namespace contextd
