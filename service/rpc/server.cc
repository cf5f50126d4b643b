#include "service/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <re2/re2.h>

#include <thread>

#include "absl/strings/match.h"
#include "base/socket_owner.h"
#include "service/frontdoor/front_door.h"
#include "service/http/http_server.h"
#include "service/rpc/handlers.h"

namespace contextd {
namespace {

constexpr std::chrono::seconds kDrainTime{10};
// For health checks and reflection, and on the HTTP port for refusing the calls past the limit by name.
constexpr int kSpareThreads = 64;
// A client finds new replicas, and shows its certificate again, only when it reconnects. Calls in flight go on.
constexpr int kConnectionMilliseconds = 5 * 60 * 1000;

// A client that is silent for the first time is pinged, and dropped after the second. Clients may ping as often as the
// third.
constexpr int kPingMilliseconds = 30'000;
constexpr int kPongMilliseconds = 20'000;
constexpr int kClientPingMilliseconds = 5000;

// What each transport may hold of requests that are still arriving, or have not been parsed.
size_t ArrivingBytes(const ServerOptions& options) {
  return static_cast<size_t>(std::max(options.door.max_flight_mb, 2 * options.max_request_mb)) * 6 << 20;
}

absl::StatusOr<std::string> HostOf(const std::string& address, absl::string_view flag) {
  static const LazyRE2 kAddress = {R"((\[[\w:.%]+\]|[\w.-]+):(\d{1,5}))"};
  std::string host;
  int port = 0;
  if (RE2::FullMatch(address, *kAddress, &host, &port) && port <= 65535) return host;
  return Invalid(flag, ": \"", address, "\" is not HOST:PORT, such as 127.0.0.1:50051");
}

// A caller's user can be told only on 127.0.0.1, and "localhost" would be ::1 too.
std::string Bindable(const std::string& address, const ServerOptions& options) {
  const bool renamed = options.http.only_own_user && absl::StartsWithIgnoreCase(address, "localhost:");
  return renamed ? "127.0.0.1" + address.substr(address.find(':')) : address;
}

absl::StatusOr<std::string> GuardedHost(const std::string& address, absl::string_view flag,
                                        const ServerOptions& options) {
  ASSIGN_OR_RETURN(std::string host, HostOf(address, flag));
  if (IsLoopback(host) || !options.door.keys_file.empty() || !options.tls.client_ca_file.empty() ||
      options.allow_unauthenticated)
    return host;
  return Invalid(flag, ": anyone who can reach ", address,
                 " could read every session; set --keys_file or --tls_client_ca_file, or pass --allow_unauthenticated");
}

HttpOptions HttpOptionsOf(const ServerOptions& options, const std::string& host) {
  HttpOptions http = options.http;
  http.listen = Bindable(http.listen, options);
  http.max_request_mb = options.max_request_mb;
  http.max_arriving_bytes = ArrivingBytes(options);
  http.workers = options.door.max_calls + kSpareThreads;
  http.cert_file = options.tls.cert_file;
  http.key_file = options.tls.key_file;
  http.client_ca_file = options.tls.client_ca_file;
  http.open_on_loopback = IsLoopback(host) && options.door.keys_file.empty() && options.tls.cert_file.empty();
  return http;
}

// Puts the port that was bound into `address`.
absl::StatusOr<std::unique_ptr<grpc::Server>> Bind(grpc::ServerBuilder& builder, absl::string_view flag,
                                                   std::shared_ptr<grpc::ServerCredentials> credentials,
                                                   std::string& address) {
  ASSIGN_OR_RETURN(const std::string host, HostOf(address, flag));
  int port = 0;
  std::unique_ptr<grpc::Server> server =
      builder.AddListeningPort(address, std::move(credentials), &port)
          .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)  // Or a second server would take half the calls.
          .BuildAndStart();
  if (!server)
    return absl::UnavailableError(absl::StrCat(flag, ": cannot listen on ", address, "; is the port in use?"));
  server->GetHealthCheckService()->SetServingStatus("liveness", /*serving=*/true);
  address = absl::StrCat(host, ":", port);
  return server;
}

}  // namespace

struct Server::Parts {
  void SetHealth(const char* name, bool serving) const {
    for (grpc::Server* each : {server.get(), health.get()}) {
      if (each != nullptr) each->GetHealthCheckService()->SetServingStatus(name, serving);
    }
  }

  // It does not follow the store: the proxy forwards without one, and no other replica would have it.
  void SetReady(bool ready) const {
    for (const char* name : {"", "contextd.v1.ContextService"}) SetHealth(name, ready);
  }

  std::unique_ptr<FrontDoor> door;
  std::unique_ptr<Handlers> handlers;
  std::unique_ptr<grpc::Server> server;
  std::unique_ptr<grpc::Server> health;
  std::unique_ptr<HttpServer> http;

  absl::Duration drain_delay;
};

Server::Server() : parts_(std::make_unique<Parts>()) {}

Server::~Server() {
  if (parts_->door) parts_->door->StopUpkeep();
  parts_->SetReady(false);
  absl::SleepFor(parts_->drain_delay);
  std::thread draining([this] { parts_->http.reset(); });
  if (parts_->server) parts_->server->Shutdown(std::chrono::system_clock::now() + kDrainTime);
  if (parts_->handlers) parts_->handlers->Stop();
  draining.join();
  if (parts_->health) parts_->health->Shutdown(std::chrono::system_clock::now());
}

absl::Status Server::Listen(const ServerOptions& options) {
  ASSIGN_OR_RETURN(auto credentials, ServerCredentialsFrom(options.tls));
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.SetMaxReceiveMessageSize(options.max_request_mb << 20)
      .SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kSpareThreads).Resize(ArrivingBytes(options)))
      .AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, kConnectionMilliseconds)
      .AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMilliseconds)
      .AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPongMilliseconds)
      .AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1)
      .AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0)
      .AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, kClientPingMilliseconds);
  parts_->handlers = std::make_unique<Handlers>(*parts_->door, builder);
  if (options.only_in_process) {
    parts_->server = builder.BuildAndStart();
  } else {
    ASSIGN_OR_RETURN(parts_->server,
                     Bind(builder, "--listen", std::move(credentials), address_ = Bindable(options.listen, options)));
  }
  if (!http_address_.empty()) http_url_ = (options.tls.cert_file.empty() ? "http://" : "https://") + http_address_;
  parts_->door->SetAddresses(address_, http_url_);
  int private_port = 0;
  if (options.http.only_own_user) RE2::FullMatch(address_, R"(127\.0\.0\.1:(\d+))", &private_port);
  parts_->handlers->Start(private_port);
  if (std::string address = options.health_listen; !address.empty()) {
    grpc::ServerBuilder plain;
    ASSIGN_OR_RETURN(parts_->health, Bind(plain, "--health_listen", grpc::InsecureServerCredentials(), address));
  }
  return absl::OkStatus();
}

std::shared_ptr<grpc::Channel> Server::InProcessChannel() const {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  return parts_->server->InProcessChannel(arguments);
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  RETURN_IF_ERROR(GuardedHost(options.listen, "--listen", options).status());
  ASSIGN_OR_RETURN(const std::string http_host,
                   options.http.listen.empty() ? "" : GuardedHost(options.http.listen, "--http_listen", options));
  std::unique_ptr<Server> server(new Server);
  Parts& parts = *server->parts_;
  ASSIGN_OR_RETURN(parts.door, FrontDoor::Open(options.door));
  if (!options.metrics_listen.empty()) {
    ASSIGN_OR_RETURN(const std::string metrics_host, HostOf(options.metrics_listen, "--metrics_listen"));
    ASSIGN_OR_RETURN(const int port, parts.door->ServeMetrics(options.metrics_listen));
    server->metrics_address_ = absl::StrCat(metrics_host, ":", port);
  }
  // gRPC comes last, since a caller takes its answer to mean that the server is ready.
  if (!http_host.empty()) {
    ASSIGN_OR_RETURN(parts.http, HttpServer::Start(HttpOptionsOf(options, http_host), *parts.door));
    server->http_address_ = absl::StrCat(http_host, ":", parts.http->port());
  }
  RETURN_IF_ERROR(server->Listen(options));
  // Only what waits for a probe of its own is taken to wait for a warm-up.
  const bool probed = !options.health_listen.empty();
  parts.SetReady(!probed);
  parts.SetHealth("store", /*serving=*/true);
  parts.door->StartUpkeep({.ready = std::bind_front(&Parts::SetReady, &parts, /*ready=*/true),
                           .store_is_up = std::bind_front(&Parts::SetHealth, &parts, "store"),
                           .loads_every_model = probed});
  parts.drain_delay = absl::Milliseconds(options.drain_delay_ms);
  return server;
}

}  // namespace contextd
