#pragma once

#include "absl/status/status.h"
#include "base/json.h"

namespace contextd {

// What an edited body may do that it otherwise must not.
struct Licence {
  // Add settings, and change the tools and the system prompt.
  bool settings = false;
  // Change the newest request and results, and be larger.
  bool newest = false;
  // Be so much larger.
  size_t recalled_bytes = 0;
};

// Compares an edited body with the client's before it goes out. It shares no code with what made the edits, and knows
// the formats only by their shapes. The error says what is wrong, and quotes nothing.
absl::Status CheckEdits(const Json& client, const Json& edited, const Licence& licence);

}  // namespace contextd
