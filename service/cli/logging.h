#pragma once

#include <string>

namespace contextd {

// Sends spdlog's output, and gRPC's and protobuf's, to standard error as one JSON object a line. A message must be
// JSON members: spdlog::info(R"("event":"serving")").
void StartLogging(const std::string& level);

}  // namespace contextd
