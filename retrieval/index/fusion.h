#pragma once

#include <cstdint>
#include <vector>

#include "retrieval/index/keywords.h"
#include "retrieval/index/vectors.h"

namespace contextd {

struct Query {
  std::vector<Term> terms;
  Vector vector;  // Empty: keywords alone.
};

struct Hit {
  int64_t id = 0;
  // From 0 to 1, against the other hits of this search. It ranks, but cannot tell whether any hit is relevant.
  float score = 0;
  // These can. See KeywordIndex::Match; similarity is 0 without vectors.
  float coverage = 0;
  float similarity = 0;
};

// Keywords and vectors over the same ids, searched as one.
struct HybridIndex {
  // The `count` best eligible items by each signal, scored by both, best first.
  std::vector<Hit> Search(const Query& query, size_t count, Eligible eligible) const;

  size_t bytes() const { return keywords.bytes() + vectors.bytes(); }

  KeywordIndex keywords;
  VectorIndex vectors;
};

}  // namespace contextd
