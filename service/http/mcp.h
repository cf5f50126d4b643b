#pragma once

#include <functional>
#include <optional>
#include <string>

#include "service/frontdoor/methods.h"

namespace contextd {

// Answers the Model Context Protocol for one user, over any transport. It keeps no state.
struct Mcp {
  // The reply to one JSON-RPC message, or nothing for a notification. It may block.
  std::optional<std::string> Answer(absl::string_view message) const;

  std::string user;
  std::string memory_namespace;
  std::function<absl::Status(const Method& method, const Method::Message& request, Method::Message& reply)> call;
};

}  // namespace contextd
