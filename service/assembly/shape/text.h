#pragma once

#include <string>

#include "retrieval/text/tokenizer.h"

// Each function returns at most `limit` tokens of whole characters, with a marker wherever it cut. A limit too small
// for a marker gives the marker alone.
namespace contextd {

struct Shortening {
  int limit = 0;
  // The message that the text belongs to.
  int64_t sequence = 0;
  TokenCounter counter;
};

// Keeps the start and the end.
std::string ShortenProse(absl::string_view text, const Shortening& to);

// Keeps the first lines, the last lines and the lines that report errors.
std::string ShortenLog(absl::string_view text, const Shortening& to);

// Keeps the first lines exactly, and names the lines that follow.
std::string FirstPage(absl::string_view text, const Shortening& to);

}  // namespace contextd
