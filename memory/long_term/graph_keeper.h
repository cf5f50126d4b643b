#pragma once

#include <deque>
#include <memory>

#include "memory/long_term/index_cache.h"

namespace contextd {

// Loads, builds and saves the graphs of large indexes, off the request path. Thread-safe.
class GraphKeeper {
 public:
  GraphKeeper(Store& store, IndexCache& cache) : store_(store), cache_(cache) {}

  // Has Maintain work on the index, if it has vectors to link.
  void Consider(const IndexCache::Ptr& cached);
  // Does a little for the index whose turn it is. False if there was none. For one thread only.
  absl::StatusOr<bool> Maintain(const CallContext& call);

 private:
  absl::Status RestoreOnce(const CallContext& call, ScopeIndex& cached);
  absl::Status SaveIfStale(const CallContext& call, ScopeIndex& cached);

  Store& store_;
  IndexCache& cache_;
  absl::Mutex mutex_;
  std::deque<std::weak_ptr<ScopeIndex>> due_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace contextd
