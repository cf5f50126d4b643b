#pragma once

#include "memory/summary/subjects.h"
#include "retrieval/index/vector.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// A piece of a person's message, with the vector that it has as a memory.
struct Meaning {
  int64_t sequence = 0;
  std::string text;
  Vector vector;
  // The cosine that it seldom passes with a text on another subject.
  float unrelated = 0;
};
// In order of sequence. It may be empty, since words alone will do.
using Meanings = std::vector<Meaning>;

// Ties lines to those that they must not be shown without. The rule is that a line never outlives a later one that may
// amend it: the person's next message, or a later line on the same subject by words, by meaning or by id. A short
// answer is tied to what it answers, too.
//
// The lines before `first_new` have been tied to each other already.
void Link(size_t first_new, const Subjects& subjects, const Meanings& meanings, const TokenCounter& counter,
          LineList& lines);

}  // namespace contextd
