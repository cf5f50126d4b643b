#include "service/agent/guidance.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "memory/session/message.h"
#include "retrieval/gate.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

constexpr int kMostItems = 1000;
constexpr size_t kLongestName = 256;
constexpr int kFramingTokens = 12;
constexpr size_t kMostExamples = 2;
constexpr size_t kMostRulesFound = 3;
// What search finds must score this share of the best of its kind.
constexpr float kRuleShare = 0.7F;
constexpr float kExampleShare = 0.85F;

}  // namespace

absl::Status Guidance::Add(Item item, size_t position, const std::string& path, int budget,
                           const TokenCounter& counter) {
  if (item.id.empty()) item.id = absl::StrCat(position + 1);
  if (item.id.size() > kLongestName) return Invalid(path, ".id: is longer than ", kLongestName, " bytes");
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
    RETURN_IF_ERROR(guidance.Add({rule.id(), text, false, rule.stages().empty()}, i, path, budget, counter));
    texts.push_back({absl::StrCat(text, " ", absl::StrJoin(rule.keywords(), " ")), text});
  }
  for (int i = 0; i < agent.examples_size(); ++i) {
    const v1::Example& example = agent.examples(i);
    const std::string path = absl::StrCat("agent.examples[", i, "]");
    if (IsBlank(example.request()) || IsBlank(example.reply())) return Invalid(path, ": needs a request and a reply");
    const std::string text = absl::StrCat("User: ", absl::StripAsciiWhitespace(example.request()),
                                          "\nAssistant: ", absl::StripAsciiWhitespace(example.reply()));
    RETURN_IF_ERROR(guidance.Add({example.id(), text, true}, i, path, budget, counter));
    texts.push_back({example.request(), example.request()});
  }
  if (!texts.empty()) guidance.index_ = std::make_shared<TextIndex>(std::move(texts));
  return guidance;
}

std::vector<size_t> Guidance::Relevant(const std::vector<Question>& questions, const std::string& stage,
                                       const Embedder* embedder) const {
  std::vector<size_t> relevant;
  std::vector<size_t> found;
  for (const Question& question : questions) {
    std::ranges::copy(triggers_.Picked(stage, question.Joined()), std::back_inserter(relevant));
    if (question.text.empty()) continue;
    const std::vector<Hit> hits = index_->Rank(question, embedder, [&](int64_t id) { return items_[id].searched; });
    for (const bool examples : {false, true}) {
      float floor = 0;
      size_t left = examples ? kMostExamples : kMostRulesFound;
      for (const Hit& hit : hits) {
        if (items_[hit.id].is_example != examples || !BearsOn(hit) || hit.score < floor || left == 0) continue;
        floor = std::max(floor, hit.score * (examples ? kExampleShare : kRuleShare));
        found.push_back(hit.id);
        --left;
      }
    }
  }
  std::ranges::stable_partition(found, [&](size_t id) { return !items_[id].is_example; });
  relevant.insert(relevant.end(), found.begin(), found.end());
  std::vector<bool> seen(items_.size());
  std::erase_if(relevant, [&](size_t id) { return seen[id] || (seen[id] = true, false); });
  return relevant;
}

std::string Guidance::Text(const std::vector<size_t>& chosen) const {
  std::vector<absl::string_view> rules;
  std::vector<absl::string_view> examples;
  for (const size_t id : chosen) (items_[id].is_example ? examples : rules).push_back(items_[id].text);
  return absl::StrCat(rules.empty() ? "" : Block(Label::kRules, absl::StrJoin(rules, "\n")),
                      rules.empty() || examples.empty() ? "" : "\n",
                      examples.empty() ? "" : Block(Label::kExamples, absl::StrJoin(examples, "\n\n")));
}

storage::Injection Guidance::Choose(const std::vector<Question>& questions, const std::string& stage, int room,
                                    const Embedder* embedder, const Model& model) const {
  const std::vector<size_t> relevant = Relevant(questions, stage, embedder);
  storage::Injection injection;
  injection.set_kind(storage::INJECTION_KIND_GUIDANCE);
  injection.set_spared_tokens(tokens_);
  v1::Omission no_room;
  no_room.set_reason(v1::OMISSION_REASON_RULE_NO_ROOM);
  std::vector<size_t> chosen;
  for (const size_t id : relevant) {
    const Item& item = items_[id];
    if (injection.examples_size() == kMostExamples) break;
    chosen.push_back(id);
    if (model.counter.Fits(Text(chosen), room - model.facts->overhead().message())) {
      *(item.is_example ? injection.add_examples() : injection.add_rules()) = item.id;
      injection.set_spared_tokens(injection.spared_tokens() - item.tokens);
    } else {
      chosen.pop_back();
      if (!item.is_example) no_room.add_names(item.id);
    }
  }
  injection.set_text(Text(chosen));
  if (!no_room.names().empty()) *injection.add_omissions() = std::move(no_room);
  return injection;
}

}  // namespace contextd
