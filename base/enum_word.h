#pragma once

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace contextd {

// How metrics and commands spell an enum's value: "SLOT_SYSTEM" after "SLOT_" is "system".
inline std::string EnumWord(absl::string_view name, absl::string_view prefix) {
  return absl::AsciiStrToLower(absl::StripPrefix(name, prefix));
}

}  // namespace contextd
