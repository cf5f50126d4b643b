#pragma once

#include <optional>
#include <string>

#include "base/json.h"

// Whether a call failed, where its result's structure says so. Each function returns a quotation of one line.

namespace contextd {

// For an object with an error, or with a status that says it failed.
std::optional<std::string> FindFailure(const Json& result);
// For text that opens with an error, or with an exit code that is not 0.
std::optional<std::string> FindFailure(absl::string_view result);

// The first line that reports an error, or else the first of all.
std::string FirstErrorLine(absl::string_view result);
// A line that reports an error among the last few, as a test run's total does. Otherwise it is empty.
std::string LastErrorLine(absl::string_view result);

}  // namespace contextd
