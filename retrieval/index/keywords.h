#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "retrieval/text/terms.h"

namespace contextd {

// BM25 over terms. Const calls may run together; the owner keeps other calls apart.
class KeywordIndex {
 public:
  struct Match {
    float score = 0;
    // The share of the query that the item holds, each term weighted by its rarity.
    float coverage = 0;
  };

  // `id` must not be in the index.
  void Add(int64_t id, std::vector<Term> terms);
  // `terms` must be those it was added with.
  void Remove(int64_t id, std::vector<Term> terms);

  // Every item that shares a term with `query`.
  absl::flat_hash_map<int64_t, Match> Search(std::vector<Term> query) const;

  size_t bytes() const { return (postings_.capacity() * 48) + (total_length_ * sizeof(Posting)); }

 private:
  struct Posting {
    int64_t id;
    uint32_t count;
    uint32_t length;  // Of the item.
  };

  absl::flat_hash_map<Term, std::vector<Posting>> postings_;
  size_t items_ = 0;
  size_t total_length_ = 0;
};

}  // namespace contextd
