#pragma once

#include "contextd/v1/session.pb.h"
#include "service/assembly/render/conversation.h"

namespace contextd {

// Does what a FoldSession call asks: takes a handoff, folds, and sets the plan. `limit` is the history slot's
// allowance.
absl::StatusOr<v1::FoldSessionResponse> FoldNow(Session& session, const v1::FoldSessionRequest& request, int limit,
                                                const v1::HistoryOptions& options, const Model& model);

}  // namespace contextd
