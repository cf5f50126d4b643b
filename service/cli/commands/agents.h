#pragma once

#include <filesystem>

#include "service/rpc/client.h"

namespace contextd {

struct ApplyOptions {
  ClientOptions server;
  std::filesystem::path folder;
  bool diff = false;
  bool prune = false;
};

// `contextd agents apply`. It has the server check every file before it stores one.
absl::Status ApplyAgents(const ApplyOptions& options);

}  // namespace contextd
