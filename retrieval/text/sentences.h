#pragma once

#include <vector>

#include "absl/strings/string_view.h"
#include "retrieval/text/tokenizer.h"

// The views returned point into `text`.
namespace contextd {

// English and Chinese sentences, trimmed. A line break always ends one.
std::vector<absl::string_view> Sentences(absl::string_view text);

// Consecutive runs of whole sentences, each of about `max_tokens` at most. Only a longer sentence is split.
std::vector<absl::string_view> Chunks(absl::string_view text, int max_tokens, const TokenCounter& counter);

// Runs of `pieces`, which follow each other in one text. They are of like size and, where the pieces allow, of
// `min_tokens` at least.
std::vector<absl::string_view> EvenChunks(const std::vector<absl::string_view>& pieces, int min_tokens, int max_tokens,
                                          const TokenCounter& counter);

// Lines without their "\n". A final "\n" does not begin another line.
std::vector<absl::string_view> Lines(absl::string_view text);

// From the start of `first` to the end of `last`, which are views into the same text.
inline absl::string_view Spanning(absl::string_view first, absl::string_view last) {
  return {first.data(), static_cast<size_t>(last.data() + last.size() - first.data())};
}

}  // namespace contextd
