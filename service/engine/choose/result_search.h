#pragma once

#include <string>

#include "base/call_context.h"
#include "memory/session/session.h"
#include "memory/store/store.h"

namespace contextd {

// Looks through all of a session's results and command output, folded or not, and quotes the matching lines of the
// newest few under their message numbers. A line matches if it holds every word of `phrase`, in any case.
absl::StatusOr<std::string> SearchResults(const CallContext& call, Store& store, const Session& session,
                                          const std::string& phrase);

}  // namespace contextd
