#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "service/engine/options.h"

namespace contextd {

struct ReplayOptions {
  std::string file;
  std::string agent_file;
  std::string profile;
  std::optional<int> history;
  std::string model;
  // Empty: a temporary server, run with `engine`.
  std::string server;
  EngineOptions engine;
  bool json = false;
};

// Assembles a request before each recorded reply, and prints the ledger. Leaves nothing behind on the server.
absl::Status Replay(const ReplayOptions& options);

}  // namespace contextd
