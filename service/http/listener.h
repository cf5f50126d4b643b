#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "service/http/event_loop.h"
#include "service/http/message.h"
#include "service/http/options.h"

namespace contextd {

// What a listener asks of the server behind it, on the event loop.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // The headers of any answer to this request, a refusal too.
  virtual Headers StandingHeaders(const HttpRequest& head) const = 0;
  // Sees a request before its body is read, and may refuse it.
  virtual std::optional<HttpReply> Screen(const HttpRequest& head) = 0;
  // An error, in the shape that this request's client expects.
  virtual HttpReply Refusal(const HttpRequest& head, int status, absl::string_view message) = 0;
  virtual void Handle(HttpRequest request, std::shared_ptr<Responder> responder) = 0;
};

// Accepts HTTP/1.1 connections, with or without TLS, and holds them to the limits.
class Listener {
 public:
  // `loop` and `handler` must outlive it, and the loop must have stopped before it is destroyed.
  static absl::StatusOr<std::unique_ptr<Listener>> Open(const HttpOptions& options, EventLoop& loop,
                                                        HttpHandler& handler);
  virtual ~Listener() = default;

  virtual int port() const = 0;
  // Takes no more requests, waits up to `patience` for those under way, and closes every connection.
  virtual void Drain(absl::Duration patience) = 0;
};

}  // namespace contextd
