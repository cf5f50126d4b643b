#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "tests/support/files.h"

namespace contextd::test {

using Words = std::vector<std::string>;

// A child process. It is killed with this object, or with the test if that crashes.
class Process {
 public:
  // `variables` are NAME=VALUE, added to the environment.
  explicit Process(Words command, Words variables = {});
  ~Process();

  pid_t pid() const { return pid_; }
  bool running();
  // The exit code, or 128 plus the signal that ended it.
  int Wait();
  int Stop(int signal);

  // What it has written so far.
  std::string out() const;
  std::string err() const;

 private:
  void Reap(int options);

  TempFolder output_;
  pid_t pid_ = 0;
  int code_ = -1;
};

struct Outcome {
  int code = 0;
  std::string out;
  std::string err;
};

// Runs the built binary to its end.
Outcome RunContextd(Words arguments, Words variables = {});

}  // namespace contextd::test
