#include "service/cli/replay/show.h"

#include <semaphore.h>
#include <spawn.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>

namespace contextd {
namespace {

sem_t stopped;

void Stop(int /*signal*/) { sem_post(&stopped); }

// Where there is no desktop it fails, and the printed address will do.
void OpenInBrowser(std::string url) {
  std::string program = "xdg-open";
  const std::array<char*, 3> arguments = {program.data(), url.data(), nullptr};
  pid_t child = 0;
  posix_spawnp(&child, program.c_str(), nullptr, nullptr, arguments.data(), environ);
}

}  // namespace

void ShowUntilStopped(const std::string& url) {
  sem_init(&stopped, 0, 0);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) (void)std::signal(signal, Stop);
  (void)std::signal(SIGPIPE, SIG_IGN);
  std::cout << "\nThe inspector is at " << url << "\nCtrl-C stops it and deletes the replay.\n" << std::flush;
  if (isatty(STDOUT_FILENO) != 0 && (std::getenv("DISPLAY") != nullptr || std::getenv("WAYLAND_DISPLAY") != nullptr))
    OpenInBrowser(url);
  while (sem_wait(&stopped) != 0) continue;
}

}  // namespace contextd
