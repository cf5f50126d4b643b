#include "service/audit/past_calls.h"

#include <algorithm>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/erase_if.h"
#include "base/fingerprint.h"
#include "base/status.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "retrieval/text/blocks.h"
#include "service/audit/prompt.h"

namespace contextd {
namespace {

constexpr size_t kTitleBytes = 80;
constexpr size_t kMostNamed = 3;
// A result this short is an acknowledgement, and a tool that adds less to an average call is not worth a change.
constexpr int kLeastTokens = 30;

struct Remedy {
  const char* cause;
  const char* fix;
};

Remedy RemedyFor(int cause, bool automatic) {
  switch (cause) {
    case v1::EPOCH_CAUSE_FOLD:
      return {"a fold", automatic ? "folds are timed to pay for themselves; a higher history.detail makes them rarer"
                                  : "raise budget.history, or use the profile `auto`, which folds only when that pays"};
    case v1::EPOCH_CAUSE_CACHE_EXPIRED:
      return {"a pause longer than the provider's cache lasts",
              "ask for the longer cache in params_json, if the provider has one"};
    case v1::EPOCH_CAUSE_TOOL_NEEDED:
      return {"a tool that had to be added to the offer",
              "pin it in tool_options, raise max_tools, or set defer_tools"};
    case v1::EPOCH_CAUSE_TOOL_REVOKED:
      return {"a tool that was withdrawn", "keep allowed_tools the same through a session"};
    case v1::EPOCH_CAUSE_AGENT_CHANGED:
      return {"a change of the system prompt or the tools", "move what changes, such as the time, to turn_context"};
    case v1::EPOCH_CAUSE_SESSION_CONTEXT_CHANGED:
      return {"a change of session_context", "move what changes to turn_context"};
    case v1::EPOCH_CAUSE_MODEL_CHANGED:
    case v1::EPOCH_CAUSE_FORMAT_CHANGED:
      return {"a change of model or format", "keep one model for a session, and give side tasks their own"};
    case v1::EPOCH_CAUSE_BUDGET_CHANGED:
      return {"a change of budget", "keep the agent's budget the same through a session"};
    case v1::EPOCH_CAUSE_REWIND:
      return {"a rewind, or a history that differed from the log", "send earlier messages again unchanged"};
    case v1::EPOCH_CAUSE_REDACTION:
    case v1::EPOCH_CAUSE_MEMORY_DELETED:
      return {"a redaction or a deleted memory", "make several at once, or after the session"};
    case v1::EPOCH_CAUSE_PLAN_CHANGED:
      return {"a change of plan", "use fewer, longer steps"};
    case v1::EPOCH_CAUSE_CONTENT_REPLACED:
      return {"a task, documents or a result that replaced what had been sent",
              "keep `task` and `documents` the same through a turn"};
    default:
      return {"a miss at the provider, of a request that extended the one before",
              "send request_json unchanged, and keep a session on one key and one endpoint"};
  }
}

std::string Times(int64_t count) { return count == 1 ? "once" : absl::StrCat(Grouped(count), " times"); }

std::string TitleOf(const v1::ToolCall& call, const ToolUse& use) {
  const std::string what = OneLine(use.command != nullptr ? CommandLine(*use.command)
                                   : !use.read.empty()    ? use.read.front()
                                                          : call.arguments_json());
  return absl::StrCat(call.name(), "(", Prefix(what, kTitleBytes), what.size() > kTitleBytes ? "…" : "", ")");
}

// The entries of a map, the one with the most tokens first.
template <typename Map>
auto Costliest(const Map& map) {
  std::vector<std::pair<typename Map::key_type, typename Map::mapped_type>> entries(map.begin(), map.end());
  std::ranges::stable_sort(entries, std::greater(), [](const auto& entry) { return entry.second.tokens; });
  entries.resize(std::min(entries.size(), kMostNamed));
  return entries;
}

}  // namespace

void PastCallsAudit::BeginSession(const DeclaredTools& declared) {
  declared_ = declared;
  open_.clear();
  results_.clear();
  last_result_.clear();
  last_read_.clear();
  previous_.Clear();
}

void PastCallsAudit::AddMessage(const storage::LogEntry& entry) {
  const v1::Message& message = entry.message();
  for (int at = 0; at < message.tool_calls_size(); ++at) open_[{message.sequence(), at}] = message.tool_calls(at);
  if (const auto made = open_.extract({entry.call().sequence(), entry.call().index()})) AddResult(entry, made.mapped());
}

void PastCallsAudit::AddResult(const storage::LogEntry& entry, const v1::ToolCall& made) {
  const Json arguments = Json::Parse(made.arguments_json()).value_or(Json{});
  const ToolUse use = FindToolUse(made.name(), arguments, declared_);
  const int64_t sequence = entry.message().sequence();
  Result result{sequence, entry.call().sequence(), entry.tokens(), made.name(), TitleOf(made, use)};
  const uint64_t asked_and_told =
      Fingerprint(TextOf(entry.message()), Fingerprint(made.name() + made.arguments_json()));
  if (use.changed.empty()) result.repeats = std::exchange(last_result_[asked_and_told], sequence);
  for (const std::string& file : use.read)
    result.repeats = std::max(result.repeats, std::exchange(last_read_[file], sequence));
  for (const std::string& file : use.changed) last_read_.erase(file);
  // The built-in tool that reads an original names the message.
  if (int64_t asked = 0; entry.built_in() && absl::SimpleAtoi(arguments["message"].text, &asked))
    result.repeats = asked;
  if (result.tokens >= kLeastTokens) results_.push_back(std::move(result));
}

void PastCallsAudit::AddCacheBreak(const v1::Call& call, const v1::Model& model) {
  if (model.min_cached_tokens() == 0 || previous_.input_tokens() < model.min_cached_tokens()) return;
  const int expected = call.expected_cached_tokens();
  const int lost = std::min(previous_.input_tokens(), call.input_tokens()) - expected;
  if (call.cache_expired() || !call.epoch_causes().empty()) {
    // A fold is put off until the cache is lost anyway, so any other cause comes first.
    const auto other =
        std::ranges::find_if(call.epoch_causes(), [](int cause) { return cause != v1::EPOCH_CAUSE_FOLD; });
    const int cause = call.cache_expired()                 ? v1::EPOCH_CAUSE_CACHE_EXPIRED
                      : other != call.epoch_causes().end() ? *other
                                                           : v1::EPOCH_CAUSE_FOLD;
    if (lost > 0) breaks_[cause].Add(lost);
  } else if (call.has_usage() && call.usage().cached_input_tokens() < expected / 2) {
    breaks_[v1::EPOCH_CAUSE_UNSPECIFIED].Add(expected - call.usage().cached_input_tokens());
  }
}

void PastCallsAudit::AddCall(const v1::GetCallResponse& report, const v1::Model& model) {
  const v1::Call& call = report.call();
  ++calls_;
  std::set<v1::WarningCode> codes;
  for (const v1::Warning& warning : report.warnings()) {
    if (codes.insert(warning.code()).second)
      warnings_[warning.code()] = {warnings_[warning.code()].first + 1, warning.message()};
  }
  if (call.sent() == v1::SENT_CACHED_ANSWER) return previous_.Clear();
  // Its report is of a request that the model never got. The one that it got had every message whole.
  if (call.sent() != v1::SENT_ASSEMBLED && call.sent() != v1::SENT_UNCHANGED) {
    v1::GetCallResponse own;
    v1::Call& whole = *own.mutable_call() = call;
    const bool follows = previous_.sent() == call.sent() && !call.cache_expired();
    whole.set_input_tokens(static_cast<int>(call.full_history_tokens()));
    whole.set_expected_cached_tokens(follows ? previous_.input_tokens() : 0);
    whole.clear_folded_through();
    EraseIf(*whole.mutable_epoch_causes(),
            [](int cause) { return cause != v1::EPOCH_CAUSE_AGENT_CHANGED && cause != v1::EPOCH_CAUSE_MODEL_CHANGED; });
    if (!whole.epoch_causes().empty()) whole.clear_expected_cached_tokens();
    return AddSent(own, model);
  }
  AddSent(report, model);
}

void PastCallsAudit::AddSent(const v1::GetCallResponse& report, const v1::Model& model) {
  const v1::Call& call = report.call();
  automatic_ |= report.automatic();
  AddCacheBreak(call, model);
  absl::flat_hash_map<int64_t, const v1::Omission*> changed;
  for (const v1::Omission& omission : report.omissions()) {
    if (omission.original_tokens() > 0) changed[omission.first_sequence()] = &omission;
  }
  const auto is_gone = [&](int64_t sequence) {
    const auto omission = changed.find(sequence);
    return omission != changed.end()
               ? omission->second->reason() == v1::OMISSION_REASON_MASKED
               : sequence <= call.folded_through() && std::ranges::count(report.excerpted_sequences(), sequence) == 0;
  };
  for (auto result = std::ranges::upper_bound(results_, call.folded_through(), {}, &Result::sequence);
       result != results_.end(); ++result) {
    if (result->sequence <= call.last_sequence()) {
      const auto omission = changed.find(result->sequence);
      ToolCost& cost = tools_[result->tool];
      cost.tokens += omission != changed.end() ? omission->second->sent_tokens() : result->tokens;
      if (result->tokens > cost.largest.tokens) cost.largest = *result;
    } else if (result->call_sequence > call.last_sequence() + 1) {
      break;
    } else if (result->call_sequence > call.last_sequence() && result->repeats > 0 && is_gone(result->repeats)) {
      read_again_[result->title].Add(result->tokens);
    }
  }
  previous_ = call;
}

std::vector<v1::Finding> PastCallsAudit::Findings() const {
  std::vector<v1::Finding> findings;
  for (const auto& [cause, tally] : breaks_) {
    const Remedy remedy = RemedyFor(cause, automatic_);
    findings.push_back(
        NewFinding(v1::WARNING_CODE_CACHE_BROKEN,
                   absl::StrCat(remedy.cause, " broke the cache ", Times(tally.times), " in ", Grouped(calls_),
                                " calls, and ", Grouped(tally.tokens), " tokens were billed afresh"),
                   tally.tokens / calls_, remedy.fix));
  }
  for (const auto& [code, warned] : warnings_) {
    // A warning says what is wrong, and then what to do.
    const std::pair<std::string, std::string> parts = absl::StrSplit(warned.second, absl::MaxSplits("; ", 1));
    findings.push_back(
        NewFinding(code, absl::StrCat(parts.first, ", in ", Grouped(warned.first), " of ", Grouped(calls_), " calls"),
                   0, parts.second));
  }
  if (!read_again_.empty()) {
    Tally all;
    for (const auto& [title, tally] : read_again_) all = {all.times + tally.times, all.tokens + tally.tokens};
    const auto name = [](std::string* out, const auto& entry) {
      absl::StrAppend(out, entry.first, " ", Times(entry.second.times));
    };
    findings.push_back(NewFinding(
        v1::WARNING_CODE_READ_AGAIN,
        absl::StrCat("the model asked again for what a fold had left out ", Times(all.times), ", which took ",
                     Grouped(all.tokens), " tokens; most of all ", absl::StrJoin(Costliest(read_again_), ", ", name)),
        all.tokens / calls_,
        absl::StrCat("raise ", automatic_ ? "history.detail" : "budget.history",
                     ", and give each tool that reads files its `kind` in tool_options")));
  }
  for (const auto& [tool, cost] : Costliest(tools_)) {
    if (cost.tokens < kLeastTokens * calls_) break;
    findings.push_back(
        NewFinding(v1::WARNING_CODE_COSTLY_RESULTS,
                   absl::StrCat("the results of ", tool, " took ", Grouped(cost.tokens),
                                " tokens over all requests; the largest, ", cost.largest.title, ", has ",
                                Grouped(cost.largest.tokens)),
                   cost.tokens / calls_,
                   absl::StrCat("have the tool return less, or set tool_options.", tool, ".max_tokens or .fields")));
  }
  std::ranges::stable_sort(findings, std::greater(), &v1::Finding::tokens);
  return findings;
}

}  // namespace contextd
