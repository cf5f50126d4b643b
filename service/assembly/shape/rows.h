#pragma once

#include <vector>

#include "base/json.h"

namespace contextd {

// The places of an array's rows in the order that they should be kept: in turns, those that the request asks about and
// those with a rare value, such as the one failure among many; then the rest in order. The first row comes early, as a
// sample.
std::vector<size_t> RowsByWorth(const Json& array, absl::string_view request);

}  // namespace contextd
