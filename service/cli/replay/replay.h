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
  // Of the requests, as in "openai_chat". Empty: each transcript's own.
  std::string format;
  // US dollars for a million input tokens, in place of the catalog's.
  std::optional<double> price;
  // Prints a row for each call even of a long run.
  bool calls = false;
  // With no address, a temporary server, run with `engine`.
  ClientOptions server{.address = ""};
  EngineOptions engine;
  bool json = false;
  // Leaves the sessions on the server.
  bool keep = false;
  // Keeps the sessions, and serves the inspector until it is interrupted.
  bool serve = false;
  std::string http_listen = "127.0.0.1:0";
};

// Assembles a request before each recorded reply, and prints the ledger. Leaves nothing behind unless asked. Fails,
// after printing, if a string that must survive does not.
absl::Status Replay(const ReplayOptions& options);

}  // namespace contextd
