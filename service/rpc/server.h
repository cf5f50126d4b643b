#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "service/frontdoor/options.h"
#include "service/http/options.h"
#include "service/rpc/tls.h"

namespace grpc {
class Channel;
}

namespace contextd {

struct ServerOptions {
  FrontDoorOptions door;
  // "host:port". Port 0 picks a free one.
  std::string listen = "127.0.0.1:50051";
  // Empty: no metrics endpoint.
  std::string metrics_listen = "127.0.0.1:9464";
  int max_request_mb = 32;
  // Empty: health is served only on `listen`. Kubernetes' probes cannot speak TLS.
  std::string health_listen;
  HttpOptions http;
  TlsOptions tls;
  // Needed to listen beyond loopback with neither keys nor client certificates.
  bool allow_unauthenticated = false;
  // From going unready to refusing new calls: the time that load balancers need to notice.
  int drain_delay_ms = 0;
  // gRPC has no port. See InProcessChannel.
  bool only_in_process = false;
};

// A running gRPC server with health, reflection, metrics and the HTTP port. Destroying it goes unready, and lets calls
// finish.
class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);
  ~Server();

  // With the ports that were bound.
  const std::string& address() const { return address_; }
  const std::string& metrics_address() const { return metrics_address_; }
  const std::string& http_address() const { return http_address_; }
  const std::string& http_url() const { return http_url_; }
  std::shared_ptr<grpc::Channel> InProcessChannel() const;

 private:
  struct Parts;
  Server();

  absl::Status Listen(const ServerOptions& options);

  std::unique_ptr<Parts> parts_;
  std::string address_;
  std::string metrics_address_;
  std::string http_address_;
  std::string http_url_;
};

}  // namespace contextd
