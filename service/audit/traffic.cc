#include "service/audit/traffic.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "base/fingerprint.h"
#include "base/json.h"
#include "memory/session/message.h"
#include "service/audit/prompt.h"

namespace contextd {
namespace {

// Less than this, in a message or on an average call, is not worth a change.
constexpr int kLeastTokens = 30;
constexpr int kFreshTurns = 3;
constexpr size_t kMostNamed = 8;
constexpr size_t kMostFieldFindings = 3;

void ForEachLeaf(const Json& json, const std::string& path,
                 absl::FunctionRef<void(const std::string&, const Json&)> visit) {
  if (!json.is_array() && !json.is_object()) visit(path, json);
  for (const Json& item : json.items) {
    ForEachLeaf(item, json.is_array() ? path : absl::StrCat(path, path.empty() ? "" : ".", item.key), visit);
  }
}

std::string Some(std::vector<std::string> names) {
  const size_t more = names.size() - std::min(names.size(), kMostNamed);
  names.resize(names.size() - more);
  return absl::StrCat(absl::StrJoin(names, ", "), more > 0 ? absl::StrCat(" and ", more, " more") : "");
}

}  // namespace

TrafficAudit::ToolUse& TrafficAudit::UseOf(const std::string& name) {
  const std::optional<size_t> at = agent_.FindSentTool(name);
  return tools_[at ? agent_.tools()[*at].name() : name];
}

void TrafficAudit::AddConversation(const Turn& all) {
  absl::flat_hash_set<Term> used;
  for (const StoredMessage& row : all.messages) {
    const v1::Message& message = row.entry.message();
    if (message.role() != v1::ROLE_ASSISTANT) continue;
    std::string text = TextOf(message);
    for (const v1::ToolCall& call : message.tool_calls()) absl::StrAppend(&text, " ", call.arguments_json());
    for (const Term term : Terms(text)) used.insert(term);
  }
  std::map<std::string, std::string> tool_of;  // By call id.
  for (const StoredMessage& row : all.messages) {
    const v1::Message& message = row.entry.message();
    for (const v1::ToolCall& call : message.tool_calls()) UseOf(tool_of[call.id()] = call.name()).called = true;
    if (message.role() != v1::ROLE_TOOL) continue;
    ToolUse& tool = UseOf(tool_of[message.tool_call_id()]);
    ForEachLeaf(Json::Parse(TextOf(message)).value_or(Json{}), "", [&](const std::string& path, const Json& value) {
      if (path.empty()) return;
      Field& field = tool.fields[path];
      field.bytes += value.key.size() + value.text.size() + 4;
      // A flag is acted on without being quoted.
      if (field.quoted |= value.type == Json::Type::kBool; field.quoted) return;
      const std::vector<Term> terms = Terms(value.text);
      field.quoted =
          2 * std::ranges::count_if(terms, [&](Term term) { return used.contains(term); }) > std::ssize(terms);
    });
  }
}

void TrafficAudit::AddCall(const v1::AssembleContextResponse& request) {
  ++calls_;
  for (const v1::Tool& tool : request.tools()) {
    if (const auto at = agent_.FindSentTool(tool.name()); at && !agent_.built_in().contains(tool.name()))
      tools_[agent_.tools()[*at].name()].offered_tokens += agent_.ToolSizes(model_)[*at];
  }
  std::map<std::string, uint64_t> asked;  // By call id.
  for (const v1::Message& message : request.messages()) {
    for (const v1::ToolCall& call : message.tool_calls())
      asked[call.id()] = Fingerprint(call.arguments_json(), Fingerprint(call.name()));
  }
  absl::flat_hash_set<uint64_t> newer;  // Texts, and the calls that have a newer result.
  int turns = 0;
  for (int at = request.messages_size(); at-- > 0;) {
    const v1::Message* message = &request.messages(at);
    turns += message->role() == v1::ROLE_USER && message->sequence() > 0 ? 1 : 0;
    const bool result = message->role() == v1::ROLE_TOOL;
    const bool superseded = result && !newer.insert(asked[message->tool_call_id()]).second;
    const std::string text = TextOf(*message);
    const int tokens = model_.counter.Count(text);
    if (tokens < kLeastTokens) continue;
    if (!newer.insert(Fingerprint(text)).second) {
      repeated_ += tokens;
    } else if (superseded || (result && turns >= kFreshTurns)) {
      stale_ += tokens;
    } else if (result) {
      UseOf(message->name()).result_tokens += tokens;
    }
  }
}

void TrafficAudit::AddUnusedTools(std::vector<v1::Finding>& findings) const {
  std::vector<std::string> unused;
  int64_t tokens = 0;
  for (const auto& [name, tool] : tools_) {
    if (tool.called || tool.offered_tokens == 0) continue;
    unused.push_back(name);
    tokens += tool.offered_tokens;
  }
  if (tokens < kLeastTokens * calls_) return;
  findings.push_back(NewFinding(v1::WARNING_CODE_IRRELEVANT_TOKENS,
                                absl::StrCat("tools are offered and never called: ", Some(unused)), tokens / calls_,
                                "remove them, or leave them out of `allowed_tools` where they cannot apply"));
}

void TrafficAudit::AddUnquotedFields(std::vector<v1::Finding>& findings) const {
  std::vector<v1::Finding> found;
  for (const auto& [name, tool] : tools_) {
    if (!agent_.OptionsFor(name).fields().empty()) continue;
    std::vector<std::string> unquoted;
    int64_t bytes = 0;
    int64_t all = 0;
    for (const auto& [path, field] : tool.fields) {
      all += static_cast<int64_t>(field.bytes);
      bytes += field.quoted ? 0 : static_cast<int64_t>(field.bytes);
      if (!field.quoted) unquoted.push_back(path);
    }
    const int64_t tokens = all == 0 ? 0 : tool.result_tokens * bytes / all / calls_;
    if (tokens < kLeastTokens) continue;
    found.push_back(NewFinding(v1::WARNING_CODE_IRRELEVANT_TOKENS,
                               absl::StrCat("no reply quotes these fields of ", name, ": ", Some(unquoted)), tokens,
                               absl::StrCat("list the fields that matter in tool_options.", name, ".fields")));
  }
  std::ranges::stable_sort(found, std::greater(), &v1::Finding::tokens);
  found.resize(std::min(found.size(), kMostFieldFindings));
  findings.insert(findings.end(), found.begin(), found.end());
}

std::vector<v1::Finding> TrafficAudit::Findings() const {
  std::vector<v1::Finding> findings;
  if (calls_ == 0) return findings;
  if (repeated_ >= kLeastTokens * calls_) {
    findings.push_back(NewFinding(v1::WARNING_CODE_REPEATED_TOKENS, "requests hold the same message or result again",
                                  repeated_ / calls_,
                                  "send standing text once, as `session_context`; a fold masks repeated results"));
  }
  if (stale_ >= kLeastTokens * calls_) {
    findings.push_back(NewFinding(v1::WARNING_CODE_STALE_TOKENS,
                                  "results are still sent after three turns, or after a newer one for the same call",
                                  stale_ / calls_, "call FoldSession when a task ends, or lower budget.history"));
  }
  AddUnusedTools(findings);
  AddUnquotedFields(findings);
  return findings;
}

v1::HistoryAdvice AdviseHistory(std::vector<int64_t> sizes, const Model& model) {
  constexpr int64_t kStep = 100;
  std::ranges::sort(sizes);
  const int64_t wanted = sizes[(((sizes.size() * 4) + 4) / 5) - 1];
  const int64_t most = ((model.facts->window() / 2) - 1) / kStep * kStep;
  v1::HistoryAdvice advice;
  advice.set_budget(static_cast<int32_t>(std::min((wanted + kStep - 1) / kStep * kStep, most)));
  advice.set_covered(static_cast<int32_t>(std::ranges::upper_bound(sizes, advice.budget()) - sizes.begin()));
  advice.set_transcripts(static_cast<int32_t>(sizes.size()));
  return advice;
}

}  // namespace contextd
