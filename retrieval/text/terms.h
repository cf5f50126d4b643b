#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"

namespace contextd {

// A hashed search term.
using Term = uint64_t;

enum class Grain : uint8_t {
  kWords,
  // Also each Han character. That finds near misses, but makes unrelated texts share terms, so it suits ranking a few
  // documents and not judging whether any is relevant.
  kCharacters,
};

// The terms of `text`, in order, without stop words. English and Russian are stemmed. Chinese, in Simplified
// characters, gives its dictionary words and, since no dictionary knows every name, each pair of neighbouring
// characters.
std::vector<Term> Terms(absl::string_view text, Grain grain = Grain::kWords);

// Of a word in lower case. One that is neither English nor Russian stays as it is.
std::string Stem(absl::string_view word);

// Sorted, without repeats.
std::vector<Term> Distinct(std::vector<Term> terms);

// How many terms two Distinct lists share.
int Shared(const std::vector<Term>& a, const std::vector<Term>& b);

}  // namespace contextd
