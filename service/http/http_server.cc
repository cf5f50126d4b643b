#include "service/http/http_server.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/socket_owner.h"
#include "base/status.h"
#include "base/unicode.h"
#include "service/frontdoor/access.h"
#include "service/http/body.h"
#include "service/http/inspector.h"
#include "service/http/json_api.h"
#include "service/http/listener.h"
#include "service/http/mcp.h"
#include "service/http/proxy/relay.h"

namespace contextd {
namespace {

absl::StatusCode CodeOf(int status) {
  if (status == 401) return absl::StatusCode::kUnauthenticated;
  if (status == 403) return absl::StatusCode::kPermissionDenied;
  if (status == 404) return absl::StatusCode::kNotFound;
  if (status == 501) return absl::StatusCode::kUnimplemented;
  return status == 413 || status == 429 || status == 431 ? absl::StatusCode::kResourceExhausted
                                                         : absl::StatusCode::kInvalidArgument;
}

HttpReply ServeMcp(FrontDoor& door, const HttpRequest& request, const std::string& authorization) {
  if (request.method != "POST") return {.status = 405, .headers = {{"Allow", "POST"}}};
  const auto call = [&](const Method& method, const Method::Message& given, Method::Message& reply) {
    const auto read = [&](Method::Message& message) {
      message.CopyFrom(given);
      return absl::OkStatus();
    };
    const auto write = [&](Method::Message& message) {
      reply.CopyFrom(message);
      return absl::OkStatus();
    };
    return door.Serve(method, {.authorization = authorization,
                               .traceparent = request.Header("traceparent"),
                               .peer = [&] { return request.peer; },
                               .read = read,
                               .write = write});
  };
  const Mcp mcp{std::string(request.Header("x-contextd-user")), std::string(request.Header("x-contextd-namespace")),
                call};
  if (mcp.user.empty())
    return ConnectError(400, absl::StatusCode::kInvalidArgument, "the header x-contextd-user must name the user");
  const std::optional<std::string> reply = mcp.Answer(request.body);
  return reply ? HttpReply::OfJson(200, *reply) : HttpReply{.status = 202};
}

class Port : public HttpServer, public HttpHandler {
 public:
  Port(HttpOptions options, FrontDoor& door, Routes routes)
      : options_(std::move(options)),
        door_(door),
        routes_(std::move(routes)),
        loop_(options_.workers),
        transfers_(loop_, absl::Seconds(options_.upstream_idle_seconds)),
        proxy_{options_, door, loop_, transfers_} {
    door.metrics().SetOpenStreams(0);
  }

  ~Port() override {
    if (listener_) listener_->Drain(absl::Seconds(options_.drain_seconds));
    loop_.Stop();
  }

  absl::Status Listen() {
    ASSIGN_OR_RETURN(listener_, Listener::Open(options_, loop_, *this));
    return absl::OkStatus();
  }

  int port() const override { return listener_->port(); }

  Headers StandingHeaders(const HttpRequest& head) const override {
    const std::string origin(head.Header("Origin"));
    if (origin.empty() || !IsAllowed(head)) return {};
    return {{"Access-Control-Allow-Origin", origin}, {"Access-Control-Expose-Headers", "*"}, {"Vary", "Origin"}};
  }

  std::optional<HttpReply> Screen(const HttpRequest& head) override {
    const auto is_garbled = [](const auto& header) {
      return absl::StartsWithIgnoreCase(header.first, "x-contextd-") && !IsUtf8(header.second);
    };
    if (options_.open_on_loopback && !IsLoopback(head.Header("Host")))
      return Refusal(head, 403, "a server without keys is called only by a loopback name");
    if (options_.only_own_user && options_.listen.starts_with("127.0.0.1:") && IsAnotherUser(head.peer, port()))
      return Refusal(head, 403, "this server is private to the user who started it");
    if (!head.Header("Origin").empty() && !IsAllowed(head))
      return Refusal(head, 403, "a page of another origin may call only if --http_allow_origin names it");
    if (std::ranges::any_of(head.headers, is_garbled)) return Refusal(head, 400, "an x-contextd- header is not UTF-8");
    if (options_.only_proxy && !routes_.Has(head)) return Refusal(head, 404, "only the proxy is served here");
    if (IsPreflight(head) || IsForInspector(head)) return std::nullopt;
    if (const absl::Status status = door_.Authenticate(AuthorizationOf(head)).status(); !status.ok()) {
      const Method* method = FindMethod(absl::StripPrefix(head.path(), kServicePath));
      door_.RecordRefusal(nullptr, head.peer,
                          routes_.Has(head)   ? kProxyMethod
                          : method != nullptr ? method->name
                                              : "other",
                          status.code());
      return Refusal(head, 401,
                     routes_.Has(head) ? "the header x-contextd-key must have a valid key" : status.message());
    }
    // A client that is refused a WebSocket falls back to HTTP.
    if (absl::EqualsIgnoreCase(head.Header("Upgrade"), "websocket"))
      return Refusal(head, 426, "WebSockets are not served");
    return std::nullopt;
  }

  HttpReply Refusal(const HttpRequest& head, int status, absl::string_view message) override {
    return routes_.Has(head) ? ProviderError(head, status, message) : ConnectError(status, CodeOf(status), message);
  }

  void Handle(HttpRequest request, std::shared_ptr<Responder> responder) override {
    if (IsPreflight(request)) {
      responder->Send({.headers = {{"Access-Control-Allow-Methods", "*"},
                                   {"Access-Control-Allow-Headers",
                                    std::string(request.Header("Access-Control-Request-Headers"))}}});
    } else if (routes_.Has(request)) {
      HandleProxy(std::move(request), std::move(responder));
    } else if (IsForInspector(request)) {
      responder->Send(ServeInspector(request));
    } else if (request.path() == "/openapi.json") {
      responder->Send(HttpReply::OfJson(200, DescribeApi()));
    } else if (request.path() == "/mcp" || absl::StartsWith(request.path(), kServicePath)) {
      HandleCall(std::move(request), std::move(responder));
    } else {
      responder->Send(
          Refusal(request, 404, "there is no such path; an upstream's name, /ui/, /mcp or /openapi.json may be meant"));
    }
  }

 private:
  static bool IsPreflight(const HttpRequest& head) {
    return head.method == "OPTIONS" && !head.Header("Origin").empty();
  }

  bool IsAllowed(const HttpRequest& head) const {
    const absl::string_view origin = head.Header("Origin");
    return origin == absl::StrCat(options_.cert_file.empty() ? "http://" : "https://", head.Header("Host")) ||
           std::ranges::count(options_.allowed_origins, origin) > 0;
  }

  // On the proxy's paths, Authorization is the provider's.
  std::string AuthorizationOf(const HttpRequest& head) const {
    const std::string own = head.OwnAuthorization();
    return own.empty() && !routes_.Has(head) ? std::string(head.Header("Authorization")) : own;
  }

  void HandleProxy(HttpRequest request, std::shared_ptr<Responder> responder) {
    absl::StatusOr<Tenant> tenant = door_.Authenticate(AuthorizationOf(request));
    absl::StatusOr<Destination> destination = routes_.Find(request);
    if (!tenant.ok()) return responder->Send(Refusal(request, 401, tenant.status().message()));
    const auto refuse = [&](int status, absl::string_view message) {
      door_.RecordRefusal(&*tenant, request.peer, kProxyMethod, CodeOf(status));
      responder->Send(Refusal(request, status, message));
    };
    if (const absl::Status status = AuthorizeProxy(tenant->key, request.Header("x-contextd-user")); !status.ok())
      return refuse(403, status.message());
    if (!destination.ok()) return refuse(400, destination.status().message());
    if (proxy_.open_streams >= options_.max_streams) {
      door_.metrics().RecordRefusal(tenant->name, "streams");
      return refuse(429, "too many calls are open; see --max_streams");
    }
    Relay(proxy_, *std::move(tenant), *std::move(destination), std::move(request), std::move(responder));
  }

  void HandleCall(HttpRequest request, std::shared_ptr<Responder> responder) {
    const auto gone = std::make_shared<std::atomic<bool>>(false);
    responder->on_gone = [gone] { *gone = true; };
    loop_.Offload([this, gone, request = std::move(request), responder = std::move(responder)]() mutable {
      HttpReply reply = Answer(request, [gone] { return gone->load(); });
      loop_.Post([responder = std::move(responder), reply = std::move(reply)]() mutable {
        responder->Send(std::move(reply));
      });
    });
  }

  HttpReply Answer(HttpRequest& request, std::function<bool()> cancelled) {
    const std::string authorization = AuthorizationOf(request);
    const absl::StatusOr<Tenant> tenant = door_.Authenticate(authorization);
    if (!tenant.ok()) return Refusal(request, 401, tenant.status().message());
    absl::StatusOr<CarriedBody> body =
        CarryBody(door_, *tenant, request.body, request.Header("Content-Encoding"), options_.max_request_mb);
    if (!body.ok())
      return Refusal(request, absl::IsOutOfRange(body.status()) ? 413 : HttpStatusOf(body.status().code()),
                     body.status().message());
    request.body = std::move(body->text);
    return request.path() == "/mcp" ? ServeMcp(door_, request, authorization)
                                    : ServeJsonCall(door_, request, authorization, std::move(cancelled));
  }

  const HttpOptions options_;
  FrontDoor& door_;
  const Routes routes_;
  EventLoop loop_;
  Transfers transfers_;
  ProxyParts proxy_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const HttpOptions& options, FrontDoor& door) {
  // Each stream takes two descriptors, and the usual soft limit is 1,024.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  ASSIGN_OR_RETURN(Routes routes, Routes::Create(options.upstreams));
  auto port = std::make_unique<Port>(options, door, std::move(routes));
  RETURN_IF_ERROR(port->Listen());
  return port;
}

}  // namespace contextd
