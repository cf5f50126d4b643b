#include "service/assembly/tool_rules.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "retrieval/base/status.h"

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

absl::StatusOr<ToolRules> ToolRules::Compile(const v1::Agent& agent, const std::vector<v1::Tool>& tools) {
  RE2::Options quiet(RE2::Quiet);
  quiet.set_max_mem(kPatternMemory);
  ToolRules rules;
  for (size_t tool = 0; tool < tools.size(); ++tool) {
    const auto found = agent.tool_options().find(tools[tool].name());
    if (found == agent.tool_options().end()) continue;
    const v1::ToolOptions& options = found->second;
    if (options.pinned()) rules.pinned_.push_back(tool);
    for (const std::string& stage : options.stages()) rules.stages_.emplace_back(stage, tool);

    const auto add = [&](absl::string_view field, const std::string& given, bool literal) {
      const std::string path = absl::StrCat("agent.tool_options[", found->first, "].", field);
      if (given.empty()) return Invalid(path, ": one is empty, and would match every request");
      if (rules.triggers_.size() == kMostTriggers)
        return Invalid(path, ": the agent has more than ", Grouped(kMostTriggers), " keywords and patterns");
      const auto pattern = std::make_shared<RE2>(literal ? KeywordPattern(given) : given, quiet);
      rules.triggers_.emplace_back(pattern, tool);
      return pattern->ok() ? absl::OkStatus() : Invalid(path, ": \"", given, "\" is not valid RE2: ", pattern->error());
    };
    for (const std::string& keyword : options.keywords()) RETURN_IF_ERROR(add("keywords", keyword, true));
    for (const std::string& pattern : options.patterns()) RETURN_IF_ERROR(add("patterns", pattern, false));
  }
  return rules;
}

std::vector<size_t> ToolRules::Standing(const std::string& stage) const {
  std::vector<size_t> tools = pinned_;
  for (const auto& [name, tool] : stages_) {
    if (name == stage) tools.push_back(tool);
  }
  return tools;
}

std::vector<size_t> ToolRules::Triggered(absl::string_view request) const {
  std::vector<size_t> tools;
  for (const auto& [pattern, tool] : triggers_) {
    if (RE2::PartialMatch({request.data(), request.size()}, *pattern)) tools.push_back(tool);
  }
  return tools;
}

}  // namespace contextd
