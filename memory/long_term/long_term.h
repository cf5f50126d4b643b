#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/lru_cache.h"
#include "memory/keys.h"
#include "memory/long_term/memory_index.h"
#include "memory/store/store.h"
#include "retrieval/models/embedder.h"

namespace contextd {

// Searches the long-term tier through per-scope indexes, which are caches of the store: every search first brings its
// index up to date, so it sees every commit before it. Thread-safe.
class LongTerm {
 public:
  struct Options {
    size_t cache_bytes = 256 << 20;
    size_t graph_from = VectorIndex::kGraphFrom;
  };

  // Without an embedder, searches use keywords alone.
  LongTerm(Store& store, const Embedder* embedder, Options options)
      : store_(store), embedder_(embedder), graph_from_(options.graph_from), indexes_(options.cache_bytes) {}

  // Best first. Embeds the question, unless `query` already has a vector or there is nothing to find.
  absl::StatusOr<std::vector<Recalled>> Search(CallContext& call, const Scope& scope, MemoryQuery& query);
  // For each key, the memory that is current, or null.
  absl::StatusOr<std::vector<MemoryPtr>> FindKeys(CallContext& call, const Scope& scope,
                                                  absl::Span<const std::string> keys, absl::Time now);

  // Does a little of the loading, building and saving of graphs that searches have found due. False if there was none.
  // For one thread only.
  absl::StatusOr<bool> Maintain(const CallContext& call);
  // Drops the indexes that no search has used since the last time.
  void EvictIdle() { indexes_.Sweep(); }
  void Forget(const UserKey& key) { indexes_.EraseStartingWith(key.Prefix()); }
  size_t bytes() { return indexes_.bytes(); }

 private:
  struct Cached {
    Scope scope;
    absl::Mutex mutex;
    std::string embedder ABSL_GUARDED_BY(mutex);
    int64_t generation ABSL_GUARDED_BY(mutex) = 0;
    int64_t revision ABSL_GUARDED_BY(mutex) = 0;
    MemoryIndex index ABSL_GUARDED_BY(mutex);
    bool sought_snapshot ABSL_GUARDED_BY(mutex) = false;
    // Vectors linked since the graph was saved or loaded.
    size_t unsaved ABSL_GUARDED_BY(mutex) = 0;
  };

  absl::StatusOr<std::shared_ptr<Cached>> Current(const CallContext& call, const Scope& scope);
  absl::Status Refresh(Transaction& txn, Cached& cached) ABSL_EXCLUSIVE_LOCKS_REQUIRED(cached.mutex);
  void CatchUp(CallContext& call, Cached& cached, const MemoryQuery& query);
  // Leans the query toward the messages before the request, as far as the request goes on from them.
  void LeanToContext(CallContext& call, Cached& cached, MemoryQuery& query) const;
  void MarkDue(const std::shared_ptr<Cached>& cached);
  // Returns whether there is more to link.
  absl::StatusOr<bool> Grow(const CallContext& call, Cached& cached);
  absl::Status SaveIfStale(const CallContext& call, Cached& cached);

  Store& store_;
  const Embedder* const embedder_;
  const size_t graph_from_;
  LruCache<Cached> indexes_;
  absl::Mutex due_mutex_;
  absl::flat_hash_map<std::string, std::weak_ptr<Cached>> due_ ABSL_GUARDED_BY(due_mutex_);
};

}  // namespace contextd
