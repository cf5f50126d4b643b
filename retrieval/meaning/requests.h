#pragma once

#include <vector>

#include "absl/strings/string_view.h"

namespace contextd {

// The separate requests of a message, each with the sentences that explain it. Only the words that join them are left
// out. A message with one request, with code, or of more than 2 KB comes back whole. The views point into `text`.
std::vector<absl::string_view> SplitRequests(absl::string_view text);

}  // namespace contextd
