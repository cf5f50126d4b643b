#pragma once

#include "memory/store/store.h"

namespace contextd {

// Deletes the calls of a few sessions that are older than `retention`. They go in batches, up to a tenth of that time
// or a day late. Returns whether it found any.
absl::StatusOr<bool> DeleteExpiredCalls(const CallContext& call, Store& store, absl::Time now,
                                        absl::Duration retention);

}  // namespace contextd
