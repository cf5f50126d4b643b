#pragma once

#include "service/rpc/client.h"

namespace contextd {

struct SavingsOptions {
  ClientOptions server{.address = ""};
  bool json = false;
  int days = 30;
};

// `contextd savings`.
absl::Status PrintSavings(const SavingsOptions& options);

}  // namespace contextd
