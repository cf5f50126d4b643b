#include "service/cli/connection.h"

#include <cstdlib>
#include <filesystem>

#include "retrieval/base/status.h"

namespace contextd {

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(const std::string& address, const EngineOptions& engine) {
  auto connection = std::make_unique<Connection>();
  if (address.empty()) {
    std::string folder = std::filesystem::temp_directory_path() / "contextd-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) return absl::ErrnoToStatus(errno, "cannot make a temporary folder");
    ServerOptions temporary{.engine = engine, .listen = "127.0.0.1:0", .metrics_listen = ""};
    temporary.engine.data_dir = connection->folder_ = folder;
    ASSIGN_OR_RETURN(connection->server_, Server::Start(temporary));
  }
  connection->client_ = std::make_unique<Client>(address.empty() ? connection->server_->address() : address);
  return connection;
}

Connection::~Connection() {
  client_.reset();
  server_.reset();
  std::error_code ignored;
  if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
}

}  // namespace contextd
