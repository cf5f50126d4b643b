#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "service/engine/options.h"

namespace contextd {

struct ServerOptions {
  EngineOptions engine;
  // "host:port". Port 0 picks a free one.
  std::string listen = "127.0.0.1:50051";
  // Empty: no metrics endpoint.
  std::string metrics_listen = "127.0.0.1:9464";
  int max_request_mb = 32;
  // Needed to listen beyond loopback, since any caller can read and change every session.
  bool allow_unauthenticated = false;
};

// A running gRPC server with health, reflection and metrics. Destroying it lets the calls in flight finish.
class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);
  ~Server();

  // With the ports that were bound.
  const std::string& address() const { return address_; }
  const std::string& metrics_address() const { return metrics_address_; }

 private:
  struct Parts;
  Server();

  std::unique_ptr<Parts> parts_;
  std::string address_;
  std::string metrics_address_;
};

}  // namespace contextd
