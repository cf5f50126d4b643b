#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "service/cli/logs/transcript.h"

namespace contextd {

// The files that coding agents save. Each reader skips what is not conversation and follows the branch that was kept.
// The agent's own compactions are passed over, so that the transcript is all that was said.

struct LogLine {
  // From 1.
  int number = 0;
  Json json;
};

bool IsClaudeCodeLine(const Json& line);
// Each /clear starts another conversation in the same file.
absl::StatusOr<std::vector<Transcript>> ReadClaudeCode(const std::vector<LogLine>& lines);

bool IsCodexLine(const Json& line);
absl::StatusOr<Transcript> ReadCodex(const std::vector<LogLine>& lines);

bool IsMiniSweTrajectory(const Json& json);
absl::StatusOr<Transcript> ReadMiniSwe(const Json& json);

}  // namespace contextd
