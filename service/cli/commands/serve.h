#pragma once

#include "service/rpc/server.h"

namespace contextd {

struct ServeOptions : ServerOptions {
  bool until_input_ends = false;
  bool banner = true;
};

// Serves until SIGTERM or SIGINT. Call it before any thread has started.
absl::Status Serve(const ServeOptions& options);

}  // namespace contextd
