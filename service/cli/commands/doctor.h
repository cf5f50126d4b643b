#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "service/engine/options.h"
#include "service/rpc/client.h"

namespace contextd {

struct DoctorOptions {
  // A file or, failing that, the id of an agent that the server has. Empty: the last session, or with a server its
  // calls that name none.
  std::string agent;
  // Files and folders.
  std::vector<std::string> transcripts;
  std::string model;
  // With no address, a temporary server, run with `engine`.
  ClientOptions server{.address = ""};
  EngineOptions engine;
  bool json = false;
  // Fails, after printing, if there is a finding that the agent has not accepted.
  bool strict = false;
};

// Prints an agent's audit.
absl::Status Doctor(const DoctorOptions& options);

}  // namespace contextd
