#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "service/engine/options.h"
#include "service/rpc/client.h"

namespace contextd {

struct ReplayOptions {
  // Files and folders.
  std::vector<std::string> transcripts;
  // None, one, or two to compare.
  std::vector<std::string> agent_files;
  std::string documents_dir;
  std::vector<std::string> must_survive;
  std::string html_file;
  std::string profile;
  std::optional<int> history;
  std::string model;
  // Of the requests, as in "openai_chat".
  std::string format = "openai_chat";
  // With no address, a temporary server, run with `engine`.
  ClientOptions server{.address = ""};
  EngineOptions engine;
  bool json = false;
};

// Assembles a request before each recorded reply, and prints the ledger. Leaves nothing behind on the server. Fails,
// after printing, if a string that must survive does not.
absl::Status Replay(const ReplayOptions& options);

}  // namespace contextd
