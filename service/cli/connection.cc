#include "service/cli/connection.h"

#include <cstdlib>
#include <filesystem>

#include "base/status.h"

namespace contextd {

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(ClientOptions server, const EngineOptions& engine,
                                                             const std::string& http_listen) {
  auto connection = std::make_unique<Connection>();
  if (server.address.empty()) {
    std::string folder = std::filesystem::temp_directory_path() / "contextd-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) return absl::ErrnoToStatus(errno, "cannot make a temporary folder");
    ServerOptions temporary{.door = {.engine = engine}, .listen = "127.0.0.1:0", .metrics_listen = ""};
    temporary.http.listen = http_listen;
    temporary.door.engine.keep_calls = !http_listen.empty();
    temporary.door.engine.store.data_dir = connection->folder_ = folder;
    ASSIGN_OR_RETURN(connection->server_, Server::Start(temporary));
    server = {connection->server_->address()};
  }
  ASSIGN_OR_RETURN(connection->client_, Client::Create(server));
  return connection;
}

Connection::~Connection() {
  client_.reset();
  server_.reset();
  std::error_code ignored;
  if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
}

}  // namespace contextd
