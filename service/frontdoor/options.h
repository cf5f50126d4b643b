#pragma once

#include <string>

#include "service/engine/options.h"

namespace contextd {

struct FrontDoorOptions {
  EngineOptions engine;
  int max_calls = 256;
  // The bytes of the requests that are being worked on. One alone is always let in.
  int max_flight_mb = 64;
  // Without one there is a single tenant, and it needs no key.
  std::string keys_file;
  // With 0, sessions are kept until they are deleted.
  double retention_days = 0;
  // Of an OpenTelemetry receiver. Empty: no traces.
  std::string otlp_endpoint;
  std::string otlp_key;
};

}  // namespace contextd
