#pragma once

#include "memory/summary/quote/quote.h"
#include "memory/summary/subjects.h"

namespace contextd {

// Notes in each record whether one of these later messages used its id, and removes a record that has a newer version.
// These notes last, since the messages will not be seen again.
void NoteUses(Entries entries, LineList& lines);

// Adds what an embedder made of a person's line to its worth, unless the line has been compared before.
void WeighMeanings(const Meanings& meanings, LineList& lines);

// What each line is worth now, beside all the others. `sizes` are their tokens.
std::vector<int> Rank(const LineList& lines, const Subjects& subjects, absl::Span<const int> sizes);

}  // namespace contextd
