#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace contextd {

enum class ToolEffect : uint8_t {
  kReads,
  // Its name says that it changes what it is given, as "delete_file" does.
  kChanges,
  // It must be taken to act.
  kUnknown,
};

// "getWeather" as "get Weather".
std::string SplitHumps(std::string name);

// Goes by the whole words of its own name, without the server or the namespace before that.
ToolEffect EffectOfName(absl::string_view tool);

}  // namespace contextd
