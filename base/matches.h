#pragma once

#include <re2/re2.h>

#include "absl/strings/string_view.h"

namespace contextd {

// Anywhere in `text`. Older releases of RE2 take no absl::string_view.
inline bool Matches(absl::string_view text, const RE2& pattern) {
  return RE2::PartialMatch({text.data(), text.size()}, pattern);
}

inline bool Matches(absl::string_view text, const LazyRE2& pattern) { return Matches(text, *pattern); }

}  // namespace contextd
