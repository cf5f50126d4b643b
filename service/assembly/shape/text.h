#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "retrieval/text/tokenizer.h"

// Each function returns at most `limit` tokens of whole characters, with a marker wherever it cut. A limit too small
// for a marker gives the marker alone.
namespace contextd {

struct Shortening {
  int limit = 0;
  // See Marker.
  int64_t sequence = 0;
  TokenCounter counter;
  // The request that it was fetched for, or empty.
  absl::string_view request;
};

// The places of the texts that hold the request's words, best first. A word that many of them hold counts for nothing.
std::vector<size_t> AskedAbout(absl::Span<const absl::string_view> texts, absl::string_view request);

// Keeps the start and the end.
std::string ShortenProse(absl::string_view text, const Shortening& to);

// Keeps the passages that the request asks about, and then the start and the end. It opens by saying so.
std::string ShortenDocument(absl::string_view text, const Shortening& to);

// Keeps the first lines, the last lines and the lines that report errors or that the request asks about.
std::string ShortenLog(absl::string_view text, const Shortening& to);

// Keeps the first lines exactly, and names the lines that follow.
std::string FirstPage(absl::string_view text, const Shortening& to);

}  // namespace contextd
