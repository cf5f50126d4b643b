#pragma once

#include <vector>

#include "absl/strings/string_view.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// A sentence, a heading, a table's row or a step, with what it cannot be read without.
struct OutlinePiece {
  absl::string_view text;
  // The places of its headings, outermost first, then of its table's header or its list's lead-in.
  std::vector<size_t> context;
  // The pieces from `first` to `last` are one numbered procedure with its lead-in. Otherwise both are its own place.
  size_t first = 0;
  size_t last = 0;
  bool heading = false;
  // It is on a line that is not prose, so a gap beside it takes a line of its own.
  bool laid_out = false;
};

// Cuts plain text or Markdown into pieces of at most `longest` tokens, which point into `text`.
std::vector<OutlinePiece> Outline(absl::string_view text, int longest, const TokenCounter& counter);

// Cuts a document into texts of `least` to `most` tokens, where its pieces allow. A procedure that fits stays in one,
// and each text opens with the headings and the table's header that it lies under.
std::vector<std::string> ChunksInContext(absl::string_view text, int least, int most, const TokenCounter& counter);

}  // namespace contextd
