#pragma once

#include "absl/container/flat_hash_map.h"
#include "memory/summary/line.h"
#include "retrieval/index/vector.h"
#include "retrieval/text/terms.h"

namespace contextd {

// What an embedder made of a person's sentence.
struct Meaning {
  Vector vector;
  // The cosine that it seldom passes with a sentence on another subject.
  float unrelated = 0;
  // Higher by about 1 for an instruction, a figure or a correction than for passing talk.
  float lasting = 0;
};
// By the sentence. It may be empty, since words alone will do.
using Meanings = absl::flat_hash_map<std::string, Meaning>;

// The search terms of each line of speech, and how common they are.
class Subjects {
 public:
  explicit Subjects(const LineList& lines);

  // Distinct.
  const std::vector<Term>& terms(size_t line) const { return terms_[line]; }
  // The lines that hold it, in order.
  const std::vector<size_t>& holders(Term term) const { return holders_.at(term); }
  // Higher for a rarer term.
  float WeightOf(Term term) const;
  // The sum over a line's terms.
  float weight(size_t line) const { return weights_[line]; }

 private:
  std::vector<std::vector<Term>> terms_;
  absl::flat_hash_map<Term, std::vector<size_t>> holders_;
  std::vector<float> weights_;
};

}  // namespace contextd
