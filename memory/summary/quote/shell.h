#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace contextd {

struct ShellFiles {
  std::vector<std::string> read;
  std::vector<std::string> changed;
  // Each of its programs only lists, searches or prints.
  bool only_looks = true;
};

// The files whose text a command line prints, and those that it changes, as far as redirections and the standard
// utilities show. What a script or any other program does is not seen.
ShellFiles FilesOfCommand(absl::string_view command);

}  // namespace contextd
