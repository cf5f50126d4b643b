#pragma once

#include <string>

#include "service/rpc/client.h"

// `contextd sessions`. Neither command changes anything.
namespace contextd {

struct SessionsOptions {
  ClientOptions server{.address = ""};
  bool json = false;
  // Empty in a list: every user.
  std::string user;
  std::string session;
  // For the next request of a session whose agent is sent inline, and so is not stored.
  std::string agent_file;
};

absl::Status ListSessions(const SessionsOptions& options);
absl::Status ShowSession(const SessionsOptions& options);

}  // namespace contextd
