#pragma once

#include <map>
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
  // Enough of the texts to tell their language by.
  const std::string& sample() const { return sample_; }

  // Each model has vectors of its own. `model` is an embedder's identity, or empty for keywords alone.
  int64_t unembedded(const std::string& model) const;
  // The texts to embed, in order. AddVectors takes the vectors of those from `first` on, and skips any that it has.
  absl::Span<const std::string> meanings() const { return meanings_; }
  void AddVectors(const std::string& model, size_t first, absl::Span<const Vector> vectors);

  // Best first. An id is a position in the list.
  std::vector<Hit> Rank(const std::string& model, const Query& query, Eligible eligible) const;
  // Those of `terms` that none of the texts of `hits` holds.
  std::vector<WeightedTerm> Unmatched(std::vector<WeightedTerm> terms, absl::Span<const Hit> hits) const;
  // As Rank, for a search by one of the texts.
  std::vector<Hit> RankLike(const std::string& model, int64_t id, Eligible eligible) const;

 private:
  struct Space {
    HybridIndex index;
    size_t embedded = 0;
  };

  Space& SpaceOf(const std::string& model) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::vector<std::string> meanings_;
  std::vector<std::vector<Term>> terms_;
  std::string sample_;
  mutable absl::Mutex mutex_;
  std::map<std::string, Space> spaces_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace contextd
