#pragma once

#include "absl/types/span.h"
#include "contextd/storage/frame.pb.h"
#include "contextd/v1/session.pb.h"
#include "memory/summary/line.h"

// The digest as the API gives it: goal, conclusions, decisions and todos. Where no model or caller wrote them, they are
// quotations chosen by structure.

namespace contextd {

// Whether a goal, a conclusion or a todo says whose words it is. A decision always does.
enum class Speakers : uint8_t { kImplied, kNamed };

// Of some of the record's lines.
v1::Summary QuotedSummary(const storage::Record& record, absl::Span<const Line* const> lines,
                          Speakers speakers = Speakers::kImplied);

// Adds the notes that `summary` holds.
void AddWritten(const storage::Summary& summary, v1::Summary& described);

// The standing instructions. Each is followed by the later lines on its subject, which may have lifted it.
std::vector<std::string> ConstraintsOf(const storage::Digest& digest);

// Fills the reply's summaries, constraints and entities.
void Describe(const storage::Checkpoint& checkpoint, v1::GetSessionResponse& reply);

// The newest goal that was written, or else the task.
std::string CurrentGoal(const storage::Digest& digest);

}  // namespace contextd
