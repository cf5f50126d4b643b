#pragma once

#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "retrieval/index/fusion.h"

namespace contextd {

// Ranks a fixed list of texts against a request: by keywords, and by meaning once all are embedded. Thread-safe.
class TextIndex {
 public:
  struct Item {
    std::string keywords;
    // What is embedded.
    std::string meaning;
  };

  explicit TextIndex(std::vector<Item> items);

  size_t size() const { return meanings_.size(); }
  int64_t unembedded() const;

  // The texts to embed, in order. AddVectors takes the vectors of those from `first` on, and skips any that it has.
  absl::Span<const std::string> meanings() const { return meanings_; }
  void AddVectors(size_t first, absl::Span<const Vector> vectors);

  // Best first. An id is a position in the list.
  std::vector<Hit> Rank(const Query& query, Eligible eligible) const;

 private:
  std::vector<std::string> meanings_;
  mutable absl::Mutex mutex_;
  HybridIndex index_ ABSL_GUARDED_BY(mutex_);
  size_t embedded_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace contextd
