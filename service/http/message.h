#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace contextd {

using Headers = std::vector<std::pair<std::string, std::string>>;

// The first value under that name, in any case, or empty.
absl::string_view FindHeader(const Headers& headers, absl::string_view name);

void EraseHeader(absl::string_view name, Headers& headers);

struct HttpRequest {
  absl::string_view Header(absl::string_view name) const { return FindHeader(headers, name); }
  // Without the query.
  absl::string_view path() const { return absl::string_view(target).substr(0, target.find('?')); }
  // contextd's own key, as an Authorization header would give it.
  std::string OwnAuthorization() const;

  // The caller's address.
  std::string peer;
  std::string method;
  std::string target;
  Headers headers;
  std::string body;
};

struct HttpReply {
  static HttpReply OfJson(int status, std::string json) {
    return {status, {{"Content-Type", "application/json"}}, std::move(json)};
  }

  int status = 200;
  Headers headers;
  std::string body;
};

// By the Connect protocol's table.
int HttpStatusOf(absl::StatusCode code);

// The way back to one request's client. It is used on the event loop alone, and not after Finish or Abort.
class Responder {
 public:
  virtual ~Responder() = default;

  // Without a Content-Length among `headers`, the body is sent in chunks.
  virtual void Start(int status, const Headers& headers) = 0;
  virtual void Write(absl::string_view bytes) = 0;
  virtual void Finish() = 0;
  // Sends what is written and then closes, so that the client can tell that the body was cut off.
  virtual void Abort() = 0;
  // Whether the client is so far behind that a writer should wait for `on_drained`.
  virtual bool is_behind() const = 0;

  void Send(HttpReply reply);

  std::function<void()> on_drained;
  // The client has hung up, or has stopped reading for too long.
  std::function<void()> on_gone;
  // These go with whatever is sent.
  Headers standing_headers;
};

}  // namespace contextd
