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
  // `agent_id` is empty for an inline agent.
  void RecordAssembly(const std::string& tenant, const std::string& agent_id, absl::StatusCode code,
                      absl::Duration time);
  void RecordRefusal(const std::string& tenant, const char* reason);
  // `sent` says which body went out, and `added` is the time before it did.
  void RecordProxyCall(const std::string& upstream, const char* sent, absl::Duration added);
  void RecordFallback(const char* reason);
  void SetOpenStreams(int count);
  void SetStorage(const std::string& tenant, int64_t bytes);
  void SetStoreUp(bool up);
  void SetKeysFileValid(bool valid);

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace contextd
