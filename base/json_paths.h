#pragma once

#include "absl/types/span.h"
#include "base/json.h"

namespace contextd {

struct Projection {
  Json json;
  // Whether any member was on a path, and whether any was not.
  bool kept = false;
  bool dropped = false;
};

// Only the members on the dotted `paths`, which pass through arrays.
Projection Project(const Json& json, absl::Span<const std::string> paths);

}  // namespace contextd
