#pragma once

#include <string>

#include "absl/status/status.h"
#include "contextd/storage/digest.pb.h"
#include "contextd/v1/session.pb.h"

// A session's plan. It is kept in the digest, so that it rolls back and is redacted with the rest.
namespace contextd {

absl::Status CheckPlan(const v1::Plan& plan);

// Replaces the digest's plan. A step keeps its conclusion while its text stays the same. If the current step changes,
// `last_reply` concludes the one that is left, and that step's talk is no longer retained; the next starts at
// `next_sequence`.
void SetPlan(const v1::Plan& given, const storage::Note& last_reply, int64_t next_sequence, storage::Digest& digest);

v1::Plan DescribePlan(const storage::Plan& plan);

// The <plan> block.
std::string PlanBlock(const storage::Plan& plan);

}  // namespace contextd
