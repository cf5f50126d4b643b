#pragma once

#include "absl/container/flat_hash_map.h"
#include "memory/summary/line.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/terms.h"

namespace contextd {

// What each line of speech is, its search terms, and how common those are.
class Subjects {
 public:
  explicit Subjects(const LineList& lines);

  const Reading& reading(size_t line) const { return readings_[line]; }
  // Distinct.
  const std::vector<Term>& terms(size_t line) const { return terms_[line]; }
  // The lines that hold it, in order.
  const std::vector<size_t>& holders(Term term) const { return holders_.at(term); }
  // Higher for a rarer term.
  float WeightOf(Term term) const;
  // The sum over a line's terms.
  float weight(size_t line) const { return weights_[line]; }

 private:
  std::vector<Reading> readings_;
  std::vector<std::vector<Term>> terms_;
  absl::flat_hash_map<Term, std::vector<size_t>> holders_;
  std::vector<float> weights_;
};

}  // namespace contextd
