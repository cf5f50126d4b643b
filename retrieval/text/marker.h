#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"

namespace contextd {

// Stands where something was cut, and says what it was. `sequence` is the message that the model can fetch it from, or
// 0 if it has no tool for that.
inline std::string Marker(absl::string_view what, int64_t sequence) {
  return absl::StrCat("[", what, " left out", sequence > 0 ? absl::StrCat("; original: message ", sequence) : "", "]");
}

}  // namespace contextd
