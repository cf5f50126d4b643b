#include "service/agent/triggers.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "base/matches.h"

namespace contextd {
namespace {

constexpr size_t kMostTriggers = 5000;
constexpr int64_t kPatternMemory = 256 << 10;

// A keyword is a whole word at whichever end is Latin: "cart" is not in "cartoon", but 退款 is in 申请退款流程.
std::string KeywordPattern(const std::string& keyword) {
  const auto edge = [](char c) { return absl::ascii_isalnum(c) ? R"(\b)" : ""; };
  return absl::StrCat("(?i)", edge(keyword.front()), RE2::QuoteMeta(keyword), edge(keyword.back()));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const RE2>> CompilePattern(const std::string& pattern, absl::string_view path) {
  RE2::Options quiet(RE2::Quiet);
  quiet.set_max_mem(kPatternMemory);
  auto compiled = std::make_shared<const RE2>(pattern, quiet);
  if (!compiled->ok()) return Invalid(path, ": \"", pattern, "\" is not valid RE2: ", compiled->error());
  return compiled;
}

absl::Status Triggers::Add(size_t id, const std::string& given, Syntax syntax, const std::string& path) {
  if (given.empty()) return Invalid(path, ": one is empty, and would match every request");
  if (patterns_.size() == kMostTriggers)
    return Invalid(path, ": the agent has more than ", Grouped(kMostTriggers), " keywords and patterns");
  ASSIGN_OR_RETURN(auto pattern, CompilePattern(syntax == Syntax::kKeyword ? KeywordPattern(given) : given, path));
  patterns_.emplace_back(std::move(pattern), id);
  return absl::OkStatus();
}

std::vector<size_t> Triggers::Picked(const std::string& stage, absl::string_view request) const {
  std::vector<size_t> ids = pinned_;
  for (const auto& [name, id] : stages_) {
    if (name == stage) ids.push_back(id);
  }
  if (request.empty()) return ids;
  for (const auto& [pattern, id] : patterns_) {
    if (Matches(request, *pattern)) ids.push_back(id);
  }
  return ids;
}

}  // namespace contextd
