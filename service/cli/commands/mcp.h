#pragma once

#include <string>

#include "service/rpc/client.h"

namespace contextd {

struct McpOptions {
  ClientOptions server;
  std::string user;
  std::string memory_namespace;
};

// `contextd mcp`: MCP over the standard streams, in front of a running server.
absl::Status ServeMcp(const McpOptions& options);

}  // namespace contextd
