#include "service/agent/guidance.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "memory/session/message.h"

namespace contextd {
namespace {

constexpr int kMostItems = 1000;
constexpr size_t kLongestItemId = 256;
constexpr int kFramingTokens = 12;

}  // namespace

absl::Status Guidance::Add(Item item, size_t position, const std::string& path, int budget,
                           const TokenCounter& counter) {
  if (item.id.empty()) item.id = absl::StrCat(position + 1);
  if (item.id.size() > kLongestItemId) return Invalid(path, ".id: is longer than ", kLongestItemId, " bytes");
  const auto is_twin = [&](const Item& other) { return other.id == item.id && other.is_example == item.is_example; };
  if (std::ranges::any_of(items_, is_twin)) return Invalid(path, ".id: \"", item.id, "\" is used twice");
  item.tokens = counter.Count(item.text) + 1;
  // A budget of nothing turns them all off.
  if (budget > 0 && item.tokens + kFramingTokens > budget) {
    return Invalid(path, ": takes ", Grouped(item.tokens + kFramingTokens), " tokens and budget.guidance is ",
                   Grouped(budget), ", so it would never be sent; shorten it or raise the budget");
  }
  tokens_ += item.tokens;
  items_.push_back(std::move(item));
  return absl::OkStatus();
}

absl::StatusOr<Guidance> Guidance::Compile(const v1::Agent& agent, int budget, const TokenCounter& counter) {
  if (agent.rules_size() > kMostItems) return Invalid("agent.rules: more than ", Grouped(kMostItems));
  if (agent.examples_size() > kMostItems) return Invalid("agent.examples: more than ", Grouped(kMostItems));
  Guidance guidance;
  std::vector<TextIndex::Item> texts;
  for (int i = 0; i < agent.rules_size(); ++i) {
    const v1::Rule& rule = agent.rules(i);
    const std::string path = absl::StrCat("agent.rules[", i, "]");
    if (IsBlank(rule.text())) return Invalid(path, ".text: is required");
    RETURN_IF_ERROR(guidance.triggers_.Add(i, rule, path));
    const std::string text(absl::StripAsciiWhitespace(rule.text()));
    RETURN_IF_ERROR(
        guidance.Add({.id = rule.id(), .text = text, .searched = rule.stages().empty()}, i, path, budget, counter));
    texts.push_back({absl::StrCat(text, " ", absl::StrJoin(rule.keywords(), " ")), text});
  }
  for (int i = 0; i < agent.examples_size(); ++i) {
    const v1::Example& example = agent.examples(i);
    const std::string path = absl::StrCat("agent.examples[", i, "]");
    if (IsBlank(example.request()) || IsBlank(example.reply())) return Invalid(path, ": needs a request and a reply");
    const std::string text = absl::StrCat("User: ", absl::StripAsciiWhitespace(example.request()),
                                          "\nAssistant: ", absl::StripAsciiWhitespace(example.reply()));
    RETURN_IF_ERROR(guidance.Add({.id = example.id(), .text = text, .is_example = true}, i, path, budget, counter));
    texts.push_back({example.request(), example.request()});
  }
  if (!texts.empty()) guidance.index_ = std::make_shared<TextIndex>(std::move(texts));
  return guidance;
}

}  // namespace contextd
