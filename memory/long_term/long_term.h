#pragma once

#include <string>
#include <vector>

#include "base/lru_cache.h"
#include "memory/long_term/graph_keeper.h"
#include "memory/long_term/index_cache.h"
#include "memory/long_term/withholding.h"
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
  // Hits scored by BM25, in no order. `admits` sees only a chunk's metadata.
  absl::StatusOr<std::vector<Hit>> SearchCollection(CallContext& call, const Scope& collection, const Query& query,
                                                    const MemoryFilter& admits);
  // For each key, the memory that is current, or null.
  absl::StatusOr<std::vector<MemoryPtr>> FindKeys(CallContext& call, const Scope& scope,
                                                  absl::Span<const std::string> keys, absl::Time now);

  // The newest lines of the page that take about `tokens`. It asks no model.
  absl::StatusOr<PageLines> NewestOfPage(CallContext& call, const Scope& scope, const MemoryQuery& query, int tokens);
  // See PersonsPage::Select. It embeds the question as Search does.
  absl::StatusOr<std::vector<Recalled>> SelectFromPage(CallContext& call, const Scope& scope, MemoryQuery& query,
                                                       int tokens);
  // Those that still exist and may be sent.
  absl::StatusOr<std::vector<MemoryPtr>> ReadCurrent(Transaction& txn, const Scope& scope, std::vector<int64_t> ids,
                                                     absl::Time now);

  // Acts on the user's requests to forget. Every search does that first, so calling it only makes it happen sooner.
  absl::Status Settle(CallContext& call, const Scope& scope) {
    return Settled(call, scope, /*may_wait=*/true).status();
  }
  // Returns what is now withheld of the subject or, for a preview, would be.
  absl::StatusOr<std::vector<storage::Memory>> Withhold(CallContext& call, const Scope& scope,
                                                        const v1::ForgetSubjectRequest& request, absl::Time now);

  // The vectors that the worker has made of a loaded session's rules and newest requests. It asks no model.
  absl::StatusOr<Meanings> MeaningsOf(const CallContext& call, const Session& session);

  // The vector of a text that one of this user's searches embedded lately, or null. A request is searched by, then
  // becomes a memory, then is the context of the next requests, and one embedding does for all three.
  std::shared_ptr<const Vector> LatelyEmbedded(const UserKey& user, absl::string_view text);

  // See GraphKeeper and IndexCache.
  absl::StatusOr<bool> Maintain(const CallContext& call) { return graphs_.Maintain(call); }
  void EvictIdle() { indexes_.EvictIdle(); }
  void Forget(const UserKey& key) { indexes_.Forget(key); }
  void Drop(const Scope& scope) { indexes_.Drop(scope); }
  // It may be null.
  const Embedder* embedder() const { return embedder_; }
  size_t bytes() { return indexes_.bytes(); }

 private:
  static constexpr size_t kLatelyEmbeddedBytes = 1 << 20;

  // As IndexCache::Current, with nothing unsettled. If it `may_wait`, it leaves a user with many memories that have no
  // vector yet.
  absl::StatusOr<IndexCache::Ptr> Settled(CallContext& call, const Scope& scope, bool may_wait = false);
  absl::StatusOr<std::vector<storage::Memory>> WithholdIn(CallContext& call, const Scope& scope,
                                                          const v1::ForgetSubjectRequest& request, absl::Time now);
  Withholder::Subject SubjectOf(CallContext& call, const UserKey& user, const std::string& text);
  // False, and nothing stored, if one of them has changed meanwhile.
  absl::StatusOr<bool> StoreChanged(const CallContext& call, const Scope& scope, ScopeIndex& cached,
                                    const std::vector<storage::Memory>& changed);
  // False if there are too many.
  bool EmbedWaiting(CallContext& call, ScopeIndex& cached, const MemoryQuery& query);
  Vector Embed(CallContext& call, const UserKey& user, absl::string_view text);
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
