#include "tests/support/postgres.h"

#include <unistd.h>

#include <csignal>
#include <set>

#include "absl/time/clock.h"
#include "tests/support/await.h"

namespace contextd::test {
namespace {

// Of the newest version that is installed.
std::string Program(const std::string& name) {
  std::set<int> versions;
  for (const auto& entry : std::filesystem::directory_iterator("/usr/lib/postgresql"))
    versions.insert(std::stoi(entry.path().filename()));
  return "/usr/lib/postgresql/" + std::to_string(*versions.rbegin()) + "/bin/" + name;
}

// PostgreSQL refuses to run as root.
Words Unprivileged(Words command) {
  if (geteuid() == 0) command.insert(command.begin(), {"setpriv", "--reuid=nobody", "--pdeathsig=KILL"});
  return command;
}

void Run(Words command) {
  Process process(std::move(command));
  if (process.Wait() != 0) throw std::runtime_error(process.err());
}

}  // namespace

Postgres::Postgres() {
  if (geteuid() == 0) Run({"chown", "nobody", folder_.path()});
  Run(Unprivileged({Program("initdb"), folder_.path(), "--no-sync", "--auth=trust", "--username=test",
                    "--encoding=UTF8", "--locale=C"}));
  server_ = std::make_unique<Process>(
      Unprivileged({Program("postgres"), "-D", folder_.path(), "-k", folder_.path(), "-h", "", "-F"}));
  Await([&] {
    if (!server_->running()) throw std::runtime_error("PostgreSQL did not start: " + server_->err());
    return Process({Program("pg_isready"), "--quiet", "--dbname=" + url()}).Wait() == 0;
  });
}

// Killing it outright would leave its shared memory behind.
Postgres::~Postgres() { server_->Stop(SIGQUIT); }

}  // namespace contextd::test
