#pragma once

#include <string>
#include <vector>

#include "service/rpc/client.h"
#include "service/rpc/server.h"

namespace contextd {

struct RunOptions {
  std::vector<std::string> command;
  // With no address, the server at the usual one, if it will do.
  ClientOptions server{.address = ""};
  bool own_server = false;
  // For a server of its own.
  ServerOptions own;
};

// Runs a program through the proxy, prints a receipt, and ends this process as the program ended.
absl::Status RunCommand(const RunOptions& options);

struct InspectOptions {
  ClientOptions server{.address = ""};
  std::string http_listen = "127.0.0.1:0";
};

// Prints the inspector's address for the last session. For the private store, it serves that until it is interrupted.
absl::Status Inspect(const InspectOptions& options);

}  // namespace contextd
