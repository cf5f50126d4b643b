#include "tests/support/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/files.h"

namespace contextd::test {
namespace {

std::vector<char*> Pointers(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Process::Process(Words command, Words variables) {
  for (char* const* variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("CONTEXTD_")) variables.emplace_back(*variable);
  }
  const std::vector<char*> arguments = Pointers(command);
  const std::vector<char*> environment = Pointers(variables);
  const std::string out = output_.Write("out", "");
  const std::string err = output_.Write("err", "");
  pid_ = fork();
  if (pid_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(open(out.c_str(), O_WRONLY), STDOUT_FILENO);
  dup2(open(err.c_str(), O_WRONLY), STDERR_FILENO);
  execvpe(arguments[0], arguments.data(), environment.data());
  _exit(127);
}

Process::~Process() { Stop(SIGKILL); }

void Process::Reap(int options) {
  int status = 0;
  if (code_ >= 0 || waitpid(pid_, &status, options) != pid_) return;
  code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool Process::running() {
  Reap(WNOHANG);
  return code_ < 0;
}

int Process::Wait() {
  Reap(0);
  return code_;
}

int Process::Stop(int signal) {
  if (running()) kill(pid_, signal);
  return Wait();
}

std::string Process::out() const { return ReadFile(output_.path() + "/out").value(); }
std::string Process::err() const { return ReadFile(output_.path() + "/err").value(); }

Outcome RunContextd(Words arguments, Words variables) {
  arguments.insert(arguments.begin(), InBuild("contextd"));
  Process process(std::move(arguments), std::move(variables));
  const int code = process.Wait();
  return {code, process.out(), process.err()};
}

}  // namespace contextd::test
