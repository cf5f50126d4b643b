#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "service/rpc/client.h"

namespace contextd {

struct WhyOptions {
  ClientOptions server{.address = ""};
  bool json = false;
  // A phrase, alone or after a user and a session.
  std::vector<std::string> words;
  // 0: the newest.
  int64_t call = 0;
};

// Prints where a phrase was said, and whether a call showed it to the model.
absl::Status Why(const WhyOptions& options);

}  // namespace contextd
