#pragma once

#include <optional>
#include <string>

#include "base/json.h"

// Whether a call failed, where its result's structure says so. What these return is quoted from it, on one line.

namespace contextd {

// The outcome of a call that printed nothing.
inline constexpr absl::string_view kEmptyOutcome = "[empty]";

// For an object with an error, or with a status that says it failed.
std::optional<std::string> FindFailure(const Json& result);
// For text that opens with an error, or with an exit code that is not 0.
std::optional<std::string> FindFailure(absl::string_view result);

// The first line that reports an error, with the few that name failed tests. If none does, the last line of all.
std::string ErrorLines(absl::string_view result);

// Its first line and its last, where a program says how it went.
std::string EndLines(absl::string_view result);

// Whether one of the last few lines reports a failure, as a test run's total does.
bool EndsInFailure(absl::string_view result);

struct ProgramOutput {
  std::string text;
  bool failed = false;
};

// For a result that is a program's output with its exit code: in JSON, in tags, or under a few lines of heading.
std::optional<ProgramOutput> UnwrapOutput(absl::string_view result);

// What must stay of a result that is masked: the lines that say what failed. It is empty if nothing did.
std::string FailureLines(absl::string_view result, bool is_error);

}  // namespace contextd
