#pragma once

#include "contextd/v1/assemble.pb.h"
#include "memory/calls/sources.h"
#include "memory/session/pieces.h"

namespace contextd {

using BodySteps = google::protobuf::RepeatedPtrField<storage::BodyStep>;

// The steps that make `pieced` from an earlier one. Credentials are left out.
BodySteps DifferPieces(const Pieces& before, const PiecedBody& pieced, Sources& sources);

// The same for a reply's typed messages and tools, which become {"messages": […], "tools": […]}.
BodySteps DifferTyped(const Pieces& before, const v1::AssembleContextResponse& reply, Sources& sources);

// The result points into `steps`. DATA_LOSS if the steps reach outside `before`.
absl::StatusOr<Pieces> ApplySteps(const Pieces& before, const BodySteps& steps);

}  // namespace contextd
