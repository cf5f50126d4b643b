#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace contextd {

// Drops filler words and links' tracking parameters, and shortens runs of punctuation and of one character. Code,
// quotations, numbers and negations stay as they are. Never returns an empty text for one that was not.
std::string FilterNoise(absl::string_view text);

}  // namespace contextd
