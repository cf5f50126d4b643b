#include "service/cli/run/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <iostream>

#include "absl/strings/str_split.h"

namespace contextd {
namespace {

// As shells have them.
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;
constexpr int kBySignal = 128;

// The pipe has each variable, an empty word, and the command, with a null after each.
[[noreturn]] void AwaitLaunch(int pipe) {
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t got = 0; (got = read(pipe, buffer.data(), buffer.size())) > 0;) text.append(buffer.data(), got);
  if (text.empty()) _exit(1);
  text.pop_back();
  std::vector<std::string> words = absl::StrSplit(text, '\0');
  auto word = words.begin();
  for (; !word->empty(); ++word) putenv(word->data());
  std::vector<char*> arguments;
  while (++word != words.end()) arguments.push_back(word->data());
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());
  const int error = errno;
  std::cerr << "contextd: cannot run " << arguments.front() << ": " << std::strerror(error) << "\n";
  _exit(error == ENOENT ? kNotFound : kCannotRun);
}

}  // namespace

absl::StatusOr<Child> Child::Fork() {
  Child child;
  sigemptyset(&child.signals_);
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGCHLD})
    sigaddset(&child.signals_, signal);
  sigset_t before;
  sigprocmask(SIG_BLOCK, &child.signals_, &before);
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> ends{};
  child.pid_ = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child.pid_ < 0) return absl::ErrnoToStatus(errno, "cannot start a process");
  if (child.pid_ == 0) {
    close(ends[1]);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    (void)std::signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    AwaitLaunch(ends[0]);
  }
  close(ends[0]);
  child.pipe_ = ends[1];
  // A closed pipe or a file size limit must fail one write, and no more.
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);
  return child;
}

int Child::Run(const Launch& launch) const {
  std::string text;
  for (const auto& [name, value] : launch.variables) text.append(name).append("=").append(value).push_back('\0');
  text.push_back('\0');
  for (const std::string& word : launch.command) text.append(word).push_back('\0');
  for (ssize_t sent = 0; !text.empty() && (sent = write(pipe_, text.data(), text.size())) > 0;) text.erase(0, sent);
  close(pipe_);
  while (true) {
    siginfo_t info{};
    const int signal = sigwaitinfo(&signals_, &info);
    // The terminal's own interrupts reach the program too.
    if (signal > 0 && signal != SIGCHLD && (info.si_code != SI_KERNEL || signal == SIGHUP)) kill(pid_, signal);
    int status = 0;
    if (signal != SIGCHLD || waitpid(pid_, &status, WNOHANG | WUNTRACED) != pid_) continue;
    if (!WIFSTOPPED(status)) return status;
    // It has suspended itself, and the shell sees only this process.
    (void)std::raise(SIGSTOP);
    kill(pid_, SIGCONT);
  }
}

void Child::EndAs(int status) {
  std::cout << std::flush;
  if (WIFEXITED(status)) _exit(WEXITSTATUS(status));
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, WTERMSIG(status));
  (void)std::signal(WTERMSIG(status), SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  (void)std::raise(WTERMSIG(status));
  _exit(kBySignal + WTERMSIG(status));
}

}  // namespace contextd
