#pragma once

#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "retrieval/index/fusion.h"
#include "retrieval/models/embedder.h"

namespace contextd {

// Ranks a fixed list of texts against a request: by keywords, and by meaning once all are embedded. Thread-safe.
class TextIndex {
 public:
  // A list up to this size is embedded by its first Rank. A larger one is left to whoever calls Embed.
  static constexpr size_t kEmbeddedOnTheSpot = 32;

  struct Item {
    std::string keywords;
    // What is embedded.
    std::string meaning;
  };

  explicit TextIndex(std::vector<Item> items);

  // Holds no lock meanwhile, so that a search never waits for a slow server on its account.
  absl::Status Embed(const Embedder& embedder, size_t most);
  int64_t unembedded() const;

  // Best first. An id is a position in the list. `embedder` may be null.
  std::vector<Hit> Rank(const Question& question, const Embedder* embedder, Eligible eligible);

 private:
  std::vector<std::string> meanings_;
  mutable absl::Mutex mutex_;
  HybridIndex index_ ABSL_GUARDED_BY(mutex_);
  size_t embedded_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace contextd
