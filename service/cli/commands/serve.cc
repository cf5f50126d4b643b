#include "service/cli/commands/serve.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <iostream>
#include <thread>

#include "base/json.h"
#include "base/status.h"
#include "service/cli/bundle.h"

namespace contextd {
namespace {

void PrintBanner(const Server& server) {
  const std::string& http = server.http_url();
  std::cout << "contextd is serving\n"
            << "  gRPC     " << server.address() << "\n"
            << "  metrics  "
            << (server.metrics_address().empty() ? "off" : "http://" + server.metrics_address() + "/metrics") << "\n"
            << "  HTTP     " << (server.http_address().empty() ? "off" : http) << "\n"
            << (server.http_address().empty() ? "" : "  inspect  " + http + "/ui/\n") << "Try, in another terminal:\n"
            << "  " << program_invocation_name << " replay " << ExampleFile("support.json").string()
            << " --server=" << server.address() << " --keep\n"
            << std::flush;
}

}  // namespace

absl::Status Serve(const ServeOptions& options) {
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGTERM);
  sigaddset(&stops, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  // A closed log pipe or a file size limit must fail one write, not kill the server.
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);

  ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(options));
  spdlog::info(R"("event":"serving","grpc":{},"http":{},"metrics":{},"data_dir":{})", Quoted(server->address()),
               Quoted(server->http_address()), Quoted(server->metrics_address()),
               Quoted(options.door.engine.store.url.empty() ? options.door.engine.store.data_dir : ""));
  if (options.banner) PrintBanner(*server);
  if (options.until_input_ends) {
    std::thread([] {
      for (char ignored = 0; read(STDIN_FILENO, &ignored, 1) > 0;) continue;
      kill(getpid(), SIGTERM);
    }).detach();
  }
  int signal = 0;
  sigwait(&stops, &signal);
  spdlog::info(R"("event":"stopping")");
  return absl::OkStatus();
}

}  // namespace contextd
