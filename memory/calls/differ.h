#pragma once

#include "contextd/v1/assemble.pb.h"
#include "memory/calls/sources.h"

namespace contextd {

using BodySteps = google::protobuf::RepeatedPtrField<storage::BodyStep>;

// A body, and the steps that make it from an earlier one.
struct BodyChange {
  Pieces pieces;
  BodySteps steps;
};

// `body` is a JSON object. What it shares with `before` is only hashed, and not parsed.
BodyChange DifferJson(const Pieces& before, absl::string_view body, Sources& sources);

// The same for a reply's typed messages and tools, which become {"messages": […], "tools": […]}.
BodyChange DifferTyped(const Pieces& before, const v1::AssembleContextResponse& reply, Sources& sources);

// DATA_LOSS if the steps reach outside `before`.
absl::StatusOr<Pieces> ApplySteps(const Pieces& before, BodySteps steps);

}  // namespace contextd
