#pragma once

#include <vector>

#include "absl/types/span.h"
#include "memory/summary/line.h"

// What was given or concluded cannot be fetched again, so it stays whole ahead of all that can. `sizes` are the lines'
// tokens, and a line of size 0 is passed over.
namespace contextd {

// Takes out a notice that a later one repeats, and every copy of one that is routine. What a tool or a harness sends
// time after time is no instruction, so past the first few it counts as a report.
void DropRepeatedNotices(LineList& lines);

struct Whole {
  std::vector<size_t> lines;
  int tokens = 0;
};

// Long texts count only as far as `long_texts` tokens go, newest first.
Whole GivenLines(const LineList& lines, absl::Span<const int> sizes, int long_texts);

// The assistant's words, reports and the outcomes of calls that did something, by whole paragraphs and lists, up to
// `allowance` tokens. The oldest go first, and what a person took up goes last.
Whole ConcludedLines(const LineList& lines, absl::Span<const int> sizes, int allowance);

}  // namespace contextd
