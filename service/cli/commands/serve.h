#pragma once

#include "service/rpc/server.h"

namespace contextd {

// Serves until SIGTERM or SIGINT. Call it before any thread has started.
absl::Status Serve(const ServerOptions& options);

}  // namespace contextd
