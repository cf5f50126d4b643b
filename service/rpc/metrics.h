#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "service/engine/observer.h"

namespace contextd {

class Engine;

// What Prometheus scrapes. No label holds a user's or a session's id. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  // Serves /metrics on "host:port" until StopServing, and returns the port. `engine` is asked at each scrape.
  absl::StatusOr<int> Serve(const std::string& address, Engine& engine);
  void StopServing();

  // Valid while this object lives.
  Observer observer();

  void RecordRpc(const std::string& method, absl::StatusCode code, absl::Duration time);

 private:
  class Families;
  std::unique_ptr<Families> families_;
};

}  // namespace contextd
