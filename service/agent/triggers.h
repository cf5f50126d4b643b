#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/status.h"

namespace re2 {
class RE2;
}

namespace contextd {

// An agent's own RE2 expression, within a bound on memory. An error starts with `path` and quotes the pattern.
absl::StatusOr<std::shared_ptr<const re2::RE2>> CompilePattern(const std::string& pattern, absl::string_view path);

// The keywords, patterns and stages that pick an agent's tools or rules. Const calls are thread-safe.
class Triggers {
 public:
  // `options` is a v1::ToolOptions or a v1::Rule, found at `path`.
  template <typename Options>
  absl::Status Add(size_t id, const Options& options, const std::string& path) {
    for (const std::string& stage : options.stages()) stages_.emplace_back(stage, id);
    for (const std::string& keyword : options.keywords())
      RETURN_IF_ERROR(Add(id, keyword, Syntax::kKeyword, path + ".keywords"));
    for (const std::string& pattern : options.patterns())
      RETURN_IF_ERROR(Add(id, pattern, Syntax::kPattern, path + ".patterns"));
    return absl::OkStatus();
  }
  void Pin(size_t id) { pinned_.push_back(id); }

  // The pinned ids, then those of `stage`, then those that `request` matches. An id may come twice.
  std::vector<size_t> Picked(const std::string& stage, absl::string_view request) const;

 private:
  enum class Syntax : uint8_t { kKeyword, kPattern };

  absl::Status Add(size_t id, const std::string& given, Syntax syntax, const std::string& path);

  std::vector<size_t> pinned_;
  std::vector<std::pair<std::string, size_t>> stages_;
  std::vector<std::pair<std::shared_ptr<const re2::RE2>, size_t>> patterns_;
};

}  // namespace contextd
