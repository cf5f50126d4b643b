#pragma once

#include "contextd/v1/session.pb.h"
#include "service/assembly/fold/checkpoint_builder.h"
#include "service/assembly/render/conversation.h"

namespace contextd {

// Does what a FoldSession call asks: takes a handoff, folds, and sets the plan.
absl::StatusOr<v1::FoldSessionResponse> FoldNow(Session& session, const v1::FoldSessionRequest& request,
                                                const FoldSetting& setting);

}  // namespace contextd
