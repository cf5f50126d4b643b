#pragma once

#include <cstdint>
#include <vector>

#include "retrieval/index/keywords.h"
#include "retrieval/index/vectors.h"

namespace contextd {

struct Query {
  std::vector<WeightedTerm> terms;
  Vector vector;  // Empty: keywords alone.
  // The cosine of unrelated texts under the model that made the vectors.
  float unrelated = 0;
};

struct Hit {
  int64_t id = 0;
  // Against the other hits of this search. It ranks, but cannot tell whether any hit is relevant.
  float score = 0;
  // These two can. See KeywordIndex::Match.
  float coverage = 0;
  // About 0 for unrelated texts and 1 for equal ones. Unset unless both have a vector.
  std::optional<float> similarity;
};

struct FusionOptions {
  // Keywords get the rest.
  float vector_weight = 0.4F;
  // A similarity below this counts for nothing. Lower suits a search that must return something.
  float least_similarity = 0.1F;
};

// Turns each hit's score from its BM25 into both signals, normalised and weighed: from 0 to 1.
void Fuse(absl::Span<Hit> hits, const FusionOptions& options = {});

// Keywords and vectors over the same ids, searched as one.
struct HybridIndex {
  // The `count` best eligible items by each signal. An id may come twice.
  std::vector<int64_t> Candidates(const Query& query, size_t count, Eligible eligible) const;
  // A hit for each id, scored by BM25. `parts` is their KeywordIndex::Explain.
  std::vector<Hit> Measure(const Query& query, absl::Span<const int64_t> ids,
                           absl::Span<const KeywordIndex::Match> parts) const;

  size_t bytes() const { return keywords.bytes() + vectors.bytes(); }

  KeywordIndex keywords{/*unseen_items=*/30};
  VectorIndex vectors;
};

}  // namespace contextd
