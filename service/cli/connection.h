#pragma once

#include <memory>
#include <string>
#include <thread>

#include "service/rpc/client.h"
#include "service/rpc/server.h"

namespace contextd {

// A command's way to a server: the one it was given, or a temporary one that leaves nothing behind, even after
// Ctrl-C. A process has one at a time.
class Connection {
 public:
  // `engine` is for a temporary server, which is started if `server` has no address. It has an HTTP port if
  // `http_listen` names one, and keeps calls only then.
  static absl::StatusOr<std::unique_ptr<Connection>> Open(ClientOptions server, const EngineOptions& engine,
                                                          const std::string& http_listen = "");
  ~Connection();

  const std::string& http_address() const { return server_->http_address(); }
  const Client& client() const { return *client_; }

 private:
  std::string folder_;
  std::thread watcher_;
  std::unique_ptr<Server> server_;
  std::unique_ptr<Client> client_;
};

}  // namespace contextd
