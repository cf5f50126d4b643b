#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"

namespace contextd {

// Stands where something was cut, and says what it was and which message GetOriginal has it under.
inline std::string Marker(absl::string_view what, int64_t sequence) {
  return absl::StrCat("[", what, " left out; original: message ", sequence, "]");
}

}  // namespace contextd
