#pragma once

#include "absl/types/span.h"
#include "contextd/v1/audit.pb.h"
#include "contextd/v1/session.pb.h"

namespace contextd {

// Compares the two groups of a holdout. Each element has one session's totals.
v1::Holdout CompareGroups(absl::Span<const v1::CallTotals> edited, absl::Span<const v1::CallTotals> held_out);

// Adds `times` each count and sum of `more`, but not its warnings.
void AddTotals(const v1::CallTotals& more, int times, v1::CallTotals& sum);

}  // namespace contextd
