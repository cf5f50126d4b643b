#pragma once

#include "absl/time/time.h"
#include "absl/types/span.h"
#include "contextd/storage/frame.pb.h"
#include "memory/summary/line.h"

// The record as the model reads it.

namespace contextd {

struct TranscriptOptions {
  absl::TimeZone zone;
  // This message is sent raw after the record, so only its place is marked.
  int64_t pinned = 0;
  // So are these, in rising order.
  absl::Span<const int64_t> standing;
  // The messages that the lines were taken from.
  int64_t first_sequence = 1;
  int64_t last_sequence = 0;
  // The model can fetch a message by its number.
  bool names_originals = false;
};

// The entries of lines with no dates or gaps between them, on as many lines of text.
std::string Cite(absl::Span<const Line* const> lines);

// The words of one message's lines, with the gaps between them marked.
std::string Words(absl::Span<const Line* const> lines);

// Whether all of a message's speech is in view.
bool ShowsWhole(const storage::Record& record, int64_t sequence);

// The <summary> block: what is not hidden of the record and of the written summaries, in order. It may be empty.
std::string DigestBlock(const storage::Digest& digest, const storage::Window& window);

// The entries inside that block.
std::vector<std::string> DigestEntries(const storage::Digest& digest, absl::Span<const Line* const> shown,
                                       TranscriptOptions options);

}  // namespace contextd
