#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "memory/memory_index.h"
#include "memory/store/store.h"
#include "retrieval/base/lru_cache.h"
#include "retrieval/models/embedder.h"

namespace contextd {

// One user's memories in one namespace. Scopes share nothing, not even an index.
struct Scope : UserKey {
  std::string memory_namespace;
};

// Searches the long-term tier through per-scope indexes, which are caches of the store: every search first brings its
// index up to date, so it sees every commit before it. Thread-safe.
class LongTerm {
 public:
  // Without an embedder, searches use keywords alone.
  LongTerm(Store& store, const Embedder* embedder, size_t cache_bytes)
      : store_(store), embedder_(embedder), indexes_(cache_bytes) {}

  // Best first.
  absl::StatusOr<std::vector<Recalled>> Search(const Scope& scope, const MemoryQuery& query);

  // Does a little of the graph building that searches have found due. False if there was none.
  absl::StatusOr<bool> Maintain();

 private:
  struct Cached {
    absl::Mutex mutex;
    int64_t generation ABSL_GUARDED_BY(mutex) = 0;
    int64_t revision ABSL_GUARDED_BY(mutex) = 0;
    MemoryIndex index ABSL_GUARDED_BY(mutex);
  };

  absl::StatusOr<std::shared_ptr<Cached>> Current(const Scope& scope);
  absl::Status Refresh(Transaction& txn, const Scope& scope, Cached& cached)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(cached.mutex);

  Store& store_;
  const Embedder* const embedder_;
  LruCache<Cached> indexes_;
  absl::Mutex due_mutex_;
  absl::flat_hash_map<std::string, std::weak_ptr<Cached>> due_ ABSL_GUARDED_BY(due_mutex_);
};

}  // namespace contextd
