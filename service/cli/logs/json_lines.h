#pragma once

#include <vector>

#include "absl/status/status.h"
#include "service/cli/logs/agent_logs.h"

namespace contextd {

// A program that is killed while it writes leaves half a record, or two on one line. One that cuts a text in JavaScript
// may leave half a character.
struct JsonLines {
  static JsonLines Read(absl::string_view text, int most_values);

  std::vector<LogLine> values;
  // What is wrong with each line that could not be read, which it names.
  std::vector<absl::Status> faults;
};

}  // namespace contextd
