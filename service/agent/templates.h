#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contextd/v1/shaping.pb.h"
#include "service/agent/triggers.h"

namespace contextd {

// An agent's rewrites of common requests. Immutable.
class Templates {
 public:
  static absl::StatusOr<Templates> Compile(const v1::InputOptions& options);

  // By the first template that matches all of `request` and keeps its numbers and negations.
  std::optional<std::string> Rewrite(absl::string_view request) const;

 private:
  struct Template {
    std::shared_ptr<const re2::RE2> pattern;
    // Each text is followed by the group of that number, unless it is 0.
    std::vector<std::pair<std::string, int>> pieces;
  };

  std::vector<Template> templates_;
};

}  // namespace contextd
