#pragma once

#include "base/call_context.h"
#include "memory/store/store.h"

namespace contextd {

// Brings the memories of a few sessions of an earlier release up to date: they get their scope and their outcomes, and
// lose secrets and a harness's orders. Returns whether there were any.
absl::StatusOr<bool> UpgradeMemories(const CallContext& call, Store& store);

}  // namespace contextd
