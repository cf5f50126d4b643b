#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "service/cli/logs/transcript.h"

namespace contextd {

// Reads files of any kind in agent_logs.h and conversation.h, each told by its content. In JSON Lines, lines that are
// messages make one conversation, and a line that is a conversation stands alone. A folder stands for the .json and
// .jsonl files below it. Those that hold no conversation are named on the standard error stream and skipped.
absl::StatusOr<std::vector<Transcript>> ReadTranscripts(const std::vector<std::string>& paths);

}  // namespace contextd
