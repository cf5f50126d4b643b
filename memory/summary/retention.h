#pragma once

#include "contextd/v1/agent.pb.h"
#include "memory/summary/line.h"
#include "retrieval/meaning/reading.h"

namespace contextd {

// Whether a line may be kept for its own sake. It may not if a written summary stands for it, if its plan step or its
// segment is over, or if the agent keeps only decisions.
bool IsRetained(const Line& line, const Reading& reading, bool all_given, const v1::HistoryOptions& options,
                const storage::Digest& digest);

// Notes that a fold has reached `folded_through`, and merges the oldest segments or lets them go, as `options` say.
// Returns the notes of those that move to long-term memory.
std::vector<std::string> EndSegment(int64_t folded_through, const v1::HistoryOptions& options, storage::Digest& digest);

}  // namespace contextd
