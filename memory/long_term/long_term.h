#pragma once

#include <string>
#include <vector>

#include "base/lru_cache.h"
#include "memory/long_term/graph_keeper.h"
#include "memory/long_term/index_cache.h"
#include "memory/session/session.h"
#include "memory/summary/link.h"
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

  // The vectors that the worker has made of a loaded session's rules and newest requests. It asks no model.
  absl::StatusOr<Meanings> MeaningsOf(const CallContext& call, const Session& session);

  // The vector of a text that one of this user's searches embedded lately, or null. A request is searched by, then
  // becomes a memory, then is the context of the next requests, and one embedding does for all three.
  std::shared_ptr<const Vector> LatelyEmbedded(const UserKey& user, absl::string_view text);

  // See GraphKeeper and IndexCache.
  absl::StatusOr<bool> Maintain(const CallContext& call) { return graphs_.Maintain(call); }
  void EvictIdle() { indexes_.EvictIdle(); }
  void Forget(const UserKey& key) { indexes_.Forget(key); }
  size_t bytes() { return indexes_.bytes(); }

 private:
  static constexpr size_t kLatelyEmbeddedBytes = 1 << 20;

  Vector Embed(CallContext& call, const UserKey& user, absl::string_view text);
  void EmbedOwnTurns(CallContext& call, ScopeIndex& cached, const MemoryQuery& query);
  // Leans the query toward the messages before the request, as far as the request goes on from them.
  void LeanToContext(CallContext& call, const UserKey& user, ScopeIndex& cached, MemoryQuery& query);

  Store& store_;
  const Embedder* const embedder_;
  IndexCache indexes_;
  GraphKeeper graphs_{store_, indexes_};
  LruCache<const Vector> lately_embedded_{kLatelyEmbeddedBytes};
};

// For a call that is nothing but a search, and so must not answer from part of an index.
absl::Status CheckIndexesLoaded(const CallContext& call);

}  // namespace contextd
