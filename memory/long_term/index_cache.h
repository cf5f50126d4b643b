#pragma once

#include <deque>
#include <functional>
#include <limits>
#include <memory>

#include "base/lru_cache.h"
#include "memory/background/background.h"
#include "memory/long_term/memory_index.h"
#include "memory/store/tables/snapshots.h"

namespace contextd {

// One scope's index, and how far it has followed the store. Nothing waits for the store or a model under its lock.
struct ScopeIndex {
  bool is_collection() const { return scope.user.empty(); }

  Scope scope;
  absl::Mutex mutex;
  Origin origin ABSL_GUARDED_BY(mutex);
  int64_t revision ABSL_GUARDED_BY(mutex) = 0;
  MemoryIndex index ABSL_GUARDED_BY(mutex);

  // A load is under way while fewer have ended than have begun.
  int64_t loads_begun ABSL_GUARDED_BY(mutex) = 0;
  int64_t loads_ended ABSL_GUARDED_BY(mutex) = 0;
  absl::Time load_begun ABSL_GUARDED_BY(mutex);
  absl::Status load_status ABSL_GUARDED_BY(mutex);
  std::atomic<int> waiters = 0;
  // The loader is yet to look for deleted chunks.
  bool awaits_pruning ABSL_GUARDED_BY(mutex) = false;

  bool sought_snapshot ABSL_GUARDED_BY(mutex) = false;
  // Vectors linked since the graph was saved or loaded.
  size_t unsaved ABSL_GUARDED_BY(mutex) = 0;
};

// Keeps the indexes of the scopes that are searched. A call adds a few new rows itself. Anything more is loaded by a
// thread that serves all scopes in turn, and goes on when its callers have gone. Thread-safe.
class IndexCache {
 public:
  struct Options {
    size_t cache_bytes = 256 << 20;
    size_t graph_from = VectorIndex::kGraphFrom;
  };
  using Ptr = std::shared_ptr<ScopeIndex>;

  // `embedder` gives the identity of the model whose vectors are wanted.
  IndexCache(Store& store, std::function<std::string()> embedder, Options options);

  // The index, with every commit before this call. If a load takes too long it sets `call.missed_index`, and returns
  // what there is of a collection, or null: part of a user's memories could lack a correction.
  absl::StatusOr<Ptr> Current(CallContext& call, const Scope& scope);
  // The index as it is, or null. It does not ask the store.
  Ptr Peek(const Scope& scope);
  // Says that an index has grown or shrunk.
  void Account(const Ptr& cached);

  // Drops the indexes that no search has used since the last time, but for collections while they fit the cache.
  void EvictIdle();
  void Forget(const UserKey& key);
  // For a collection that is searched elsewhere now.
  void Drop(const Scope& collection) { held_.Erase(collection.Joined()); }
  size_t bytes() { return usual_.bytes() + held_.bytes(); }

 private:
  struct State;
  struct Changes;
  struct Load;
  enum class Progress : uint8_t { kCurrent, kLoading, kRaced };

  Ptr Find(const Scope& scope);
  // The state of the user, and which rows an index in `state` lacks.
  absl::StatusOr<Changes> ReadChanges(Transaction& txn, const Scope& scope, const State& state, int64_t limit) const;
  absl::StatusOr<Progress> CatchUp(const CallContext& call, const Ptr& cached);
  // Returns the old index, to be freed outside the lock.
  MemoryIndex Reset(const Origin& origin, ScopeIndex& cached) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(cached.mutex);
  // These two are the loader's. The first returns whether there is more to do.
  absl::StatusOr<bool> LoadSome(Load& load, ScopeIndex& cached);
  absl::Status Prune(ScopeIndex& cached);
  // `step` is run in its turn until it returns false.
  void Enqueue(std::function<bool()> step);
  void EnqueueLoad(const Ptr& cached);
  Background::Result Step();

  Store& store_;
  const std::function<std::string()> embedder_;
  const Options options_;
  LruCache<ScopeIndex> usual_;
  // Collections, and users' indexes that are loading or too large to share the cache. Others never push them out.
  LruCache<ScopeIndex> held_{std::numeric_limits<size_t>::max()};
  absl::Mutex mutex_;
  std::deque<std::function<bool()>> steps_ ABSL_GUARDED_BY(mutex_);
  Background loader_;
};

}  // namespace contextd
