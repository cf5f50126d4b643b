#pragma once

#include <sys/types.h>

#include <csignal>

#include "absl/status/statusor.h"
#include "service/cli/run/launcher.h"

namespace contextd {

// The process of the program that is run. It shares the terminal, and is told to end if this process dies.
class Child {
 public:
  // Call it before any thread starts or any file is opened, so that the program inherits nothing of a server's.
  static absl::StatusOr<Child> Fork();

  // Starts the program, passes signals on to it, and returns its status as waitpid gives it.
  int Run(const Launch& launch) const;

  // Ends this process in the way that `status` says the program ended.
  [[noreturn]] static void EndAs(int status);

 private:
  pid_t pid_ = 0;
  int pipe_ = -1;
  sigset_t signals_{};
};

}  // namespace contextd
