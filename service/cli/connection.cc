#include "service/cli/connection.h"

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "base/files.h"
#include "base/status.h"

namespace contextd {
namespace {

sem_t ending;
std::atomic<int> caught = 0;

void Catch(int signal) {
  caught = signal;
  sem_post(&ending);
}

// Waits for the command's end. If a signal brings that, no destructor will run, so it removes the folder itself.
void RemoveIfInterrupted(const std::string& folder) {
  while (sem_wait(&ending) != 0) continue;
  if (caught == 0) return;
  // The server is still running, and may add a file meanwhile.
  std::error_code error;
  do {
    std::filesystem::remove_all(folder, error);
  } while (error == std::errc::directory_not_empty);
  (void)std::signal(caught, SIG_DFL);
  (void)std::raise(caught);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(ClientOptions server, const EngineOptions& engine,
                                                             const std::string& http_listen) {
  auto connection = std::make_unique<Connection>();
  if (server.address.empty()) {
    ASSIGN_OR_RETURN(const std::string folder, MakeTemporaryFolder());
    ServerOptions temporary{.door = {.engine = engine}, .listen = "127.0.0.1:0", .metrics_listen = ""};
    temporary.http.listen = http_listen;
    temporary.http.only_own_user = true;
    temporary.door.engine.keep_calls = !http_listen.empty();
    temporary.door.engine.calls_retention_days = 0;  // A log's calls keep their own dates.
    temporary.door.engine.store.data_dir = connection->folder_ = folder;
    sem_init(&ending, 0, 0);
    connection->watcher_ = std::thread(RemoveIfInterrupted, folder);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
      if (std::signal(signal, Catch) == SIG_IGN) (void)std::signal(signal, SIG_IGN);  // As under nohup.
    }
    ASSIGN_OR_RETURN(connection->server_, Server::Start(temporary));
    server = {connection->server_->address()};
  }
  ASSIGN_OR_RETURN(connection->client_, Client::Create(server));
  return connection;
}

Connection::~Connection() {
  client_.reset();
  server_.reset();
  if (folder_.empty()) return;
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
  sem_post(&ending);
  watcher_.join();
}

}  // namespace contextd
