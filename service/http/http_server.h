#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "service/http/options.h"

namespace contextd {

class FrontDoor;

// The HTTP port: the proxy, the inspector, the JSON API and MCP. Destroying it lets open streams finish.
class HttpServer {
 public:
  // `door` must outlive it.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const HttpOptions& options, FrontDoor& door);
  virtual ~HttpServer() = default;

  virtual int port() const = 0;
};

}  // namespace contextd
