#pragma once

#include "contextd/v1/tasks.pb.h"
#include "service/agent/agent.h"
#include "service/formats/params.h"

namespace contextd {

// Shares the request's tasks out among as few model requests as hold them.
absl::StatusOr<v1::PackTasksResponse> PackTasks(const v1::PackTasksRequest& request, const Agent& agent,
                                                absl::string_view background, const Params& params, const Model& model);

}  // namespace contextd
