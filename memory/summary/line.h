#pragma once

#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "contextd/storage/digest.pb.h"

// The record is a list of lines, in the order that they were said. See storage::Line.

namespace contextd {

using storage::Line;
using LineList = std::vector<Line>;

// Positions in a message are below this.
inline constexpr int64_t kPositions = 1 << 16;

// Ids rise in the order of the record.
inline int64_t IdOf(const Line& line) { return (line.sequence() * kPositions) + line.position(); }

// The place of the first line whose id is `id` or more.
template <typename List>
size_t LowerBound(const List& lines, int64_t id) {
  return std::partition_point(lines.begin(), lines.end(), [&](const Line& line) { return IdOf(line) < id; }) -
         lines.begin();
}

inline bool IsPerson(const Line& line) { return line.kind() == storage::LINE_KIND_PERSON; }
inline bool IsAssistant(const Line& line) { return line.kind() == storage::LINE_KIND_ASSISTANT; }
inline bool IsCall(const Line& line) { return line.kind() == storage::LINE_KIND_CALL; }
inline bool IsResult(const Line& line) { return line.kind() == storage::LINE_KIND_RESULT; }
inline bool IsSpeech(const Line& line) { return !IsCall(line) && !IsResult(line); }

inline bool WorksOnFiles(const Line& line) { return line.command() || line.on_file(); }

// It could not be had again: a person said it, or it is an instruction.
inline bool IsGiven(const Line& line) {
  return IsPerson(line) || line.kind() == storage::LINE_KIND_GIVEN || line.kind() == storage::LINE_KIND_INSTRUCTION;
}

// Whether nothing of its text comes before it.
inline bool Opens(const Line& line) { return line.position() == 0 || line.opens(); }

// Its text, without the white space that joins it to the line before.
inline absl::string_view Said(const Line& line) { return absl::StripLeadingAsciiWhitespace(line.text()); }

inline void AddNeed(const Line& needed, Line& line) {
  if (&needed != &line && std::ranges::count(line.needs(), IdOf(needed)) == 0) line.add_needs(IdOf(needed));
}

}  // namespace contextd
