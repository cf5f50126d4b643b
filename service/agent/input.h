#pragma once

#include <string>
#include <vector>

#include "contextd/storage/log.pb.h"
#include "retrieval/text/tokenizer.h"
#include "service/agent/templates.h"

namespace contextd {

// Applies an agent's input options. The result depends on nothing but the message, so it is sent the same way for as
// long as it stays in the window. Immutable.
class InputShaper {
 public:
  struct Shaped {
    std::string text;
    // Empty if the text is as it was typed.
    std::vector<v1::InputChange> changes;
  };

  // A message over `task_budget` is a pasted document.
  static absl::StatusOr<InputShaper> Compile(const v1::InputOptions& options, int task_budget);

  bool enabled() const { return options_.ByteSizeLong() > 0; }
  // Whether only passages of it are sent.
  bool IsPaste(const storage::LogEntry& entry) const;

  Shaped Shape(const storage::LogEntry& request, int64_t original, const TokenCounter& counter) const;

  // The requests in `text`, each to be searched for by itself. One, unless the agent splits them.
  std::vector<std::string> Requests(const std::string& text) const;

 private:
  v1::InputOptions options_;
  int task_budget_ = 0;
  Templates templates_;
};

}  // namespace contextd
