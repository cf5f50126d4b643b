#pragma once

#include <string>

#include "absl/status/status.h"
#include "service/rpc/client.h"

namespace contextd {

struct WhyOptions {
  ClientOptions server;
  bool json = false;
  std::string user;
  std::string session;
  std::string phrase;
  // 0: the newest.
  int64_t call = 0;
};

// Prints where a phrase was said, and whether a call showed it to the model.
absl::Status Why(const WhyOptions& options);

}  // namespace contextd
