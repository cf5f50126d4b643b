#include "service/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <re2/re2.h>

#include "service/engine/engine.h"
#include "service/rpc/handlers.h"
#include "service/rpc/metrics.h"

namespace contextd {
namespace {

constexpr std::chrono::seconds kDrainTime{10};

absl::StatusOr<std::string> HostOf(const std::string& address, absl::string_view flag) {
  static const LazyRE2 kAddress = {R"((\[[\w:.%]+\]|[\w.-]+):(\d{1,5}))"};
  std::string host;
  int port = 0;
  if (RE2::FullMatch(address, *kAddress, &host, &port) && port <= 65535) return host;
  return Invalid(flag, ": \"", address, "\" is not HOST:PORT, such as 127.0.0.1:50051");
}

bool IsLoopback(const std::string& host) {
  static const LazyRE2 kLoopback = {R"(localhost|127(?:\.\d+){3}|\[::1\])"};
  return RE2::FullMatch(host, *kLoopback);
}

}  // namespace

struct Server::Parts {
  Metrics metrics;
  std::unique_ptr<Engine> engine;
  std::unique_ptr<grpc::Service> handlers;
  std::unique_ptr<grpc::Server> server;
};

Server::Server() : parts_(std::make_unique<Parts>()) {}

Server::~Server() {
  if (parts_->server) {
    parts_->server->GetHealthCheckService()->Shutdown();
    parts_->server->Shutdown(std::chrono::system_clock::now() + kDrainTime);
  }
  parts_->metrics.StopServing();
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  ASSIGN_OR_RETURN(const std::string host, HostOf(options.listen, "--listen"));
  if (!IsLoopback(host) && !options.allow_unauthenticated) {
    return Invalid("--listen: anyone who can reach ", options.listen,
                   " could read every session; listen on 127.0.0.1, or pass --allow_unauthenticated");
  }
  std::unique_ptr<Server> server(new Server);
  Parts& parts = *server->parts_;
  ASSIGN_OR_RETURN(parts.engine, Engine::Create(options.engine, parts.metrics.observer()));
  if (!options.metrics_listen.empty()) {
    ASSIGN_OR_RETURN(const std::string metrics_host, HostOf(options.metrics_listen, "--metrics_listen"));
    ASSIGN_OR_RETURN(const int port, parts.metrics.Serve(options.metrics_listen, *parts.engine));
    server->metrics_address_ = absl::StrCat(metrics_host, ":", port);
  }

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  parts.handlers = NewHandlers(*parts.engine, parts.metrics);
  int port = 0;
  parts.server = grpc::ServerBuilder()
                     .AddListeningPort(options.listen, grpc::InsecureServerCredentials(), &port)
                     .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)  // Or a second server would take half the calls.
                     .SetMaxReceiveMessageSize(options.max_request_mb << 20)
                     .RegisterService(parts.handlers.get())
                     .BuildAndStart();
  if (!parts.server)
    return absl::UnavailableError(absl::StrCat("--listen: cannot listen on ", options.listen, "; is the port in use?"));
  parts.server->GetHealthCheckService()->SetServingStatus("contextd.v1.ContextService", true);
  server->address_ = absl::StrCat(host, ":", port);
  return server;
}

}  // namespace contextd
