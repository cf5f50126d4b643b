#pragma once

#include <vector>

#include "service/assembly/assemble.h"

namespace contextd {

// The member of a find_tools result that lists names. Those tools are then offered, for the rest of the turn at least.
inline constexpr absl::string_view kFoundToolsKey = "now_available";

// Which tools of a routed catalogue a call needs. All are positions in the catalogue.
struct Route {
  // Picked by find_tools, the agent's rules or the chat server. They are offered if they fit, however many they are.
  std::vector<size_t> ruled;
  // The rest, best first. While no needed tool is missing this is `offered`, so that the prefix holds still.
  std::vector<size_t> ranked;
  bool changed = false;
};

// `offered` is what the last request offered, if it was routed too.
Route FindRoute(const Call& call, const Session& session, const std::vector<size_t>& offered, Eligible allowed);

}  // namespace contextd
