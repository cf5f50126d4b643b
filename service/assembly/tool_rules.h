#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "contextd/v1/assemble.pb.h"

namespace re2 {
class RE2;
}

namespace contextd {

// What an agent says of when to offer its tools. Immutable.
class ToolRules {
 public:
  // `tools` are sorted by name. An error names the pattern at fault.
  static absl::StatusOr<ToolRules> Compile(const v1::Agent& agent, const std::vector<v1::Tool>& tools);

  // Positions in the catalogue: the pinned tools, then those of `stage`.
  std::vector<size_t> Standing(const std::string& stage) const;
  // Those whose keywords or patterns match `request`.
  std::vector<size_t> Triggered(absl::string_view request) const;

 private:
  std::vector<size_t> pinned_;
  std::vector<std::pair<std::string, size_t>> stages_;
  std::vector<std::pair<std::shared_ptr<const re2::RE2>, size_t>> triggers_;
};

}  // namespace contextd
