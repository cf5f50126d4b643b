#include "service/audit/absence.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <ranges>

#include "base/json.h"
#include "base/status.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "memory/summary/quote/tool_use.h"
#include "service/assembly/shape/result.h"

namespace contextd {
namespace {

// A body that went out unchanged was assembled, and found to need nothing.
bool WentUnassembled(const v1::Call& call) {
  return call.sent() != v1::SENT_ASSEMBLED && call.sent() != v1::SENT_UNCHANGED &&
         call.sent() != v1::SENT_CACHED_ANSWER;
}

// Objects are merged, and anything else is replaced.
void Merge(const Json& more, Json& patch) {
  for (const Json& member : more.items) {
    Json* held = patch.Find(member.key);
    held != nullptr && held->is_object() && member.is_object() ? Merge(member, *held)
                                                               : (void)patch.Set(member.key, member);
  }
}

Json Nested(std::initializer_list<absl::string_view> keys, Json value) {
  for (const absl::string_view key : std::views::reverse(keys))
    value = std::move(Json::Object().Add(key, std::move(value)));
  return value;
}

int64_t WithMargin(int64_t tokens) {
  constexpr int64_t kStep = 100;
  constexpr int64_t kMarginDivisor = 5;
  return (tokens + (tokens / kMarginDivisor) + kStep) / kStep * kStep;
}

// The settings under which nothing would have been cut for want of room, and with `folded`, nothing folded either.
Absence MoreHistory(const storage::Setting& setting, const v1::GetCallResponse& call, bool folded = true) {
  const v1::Call& info = call.call();
  int64_t needed = info.full_history_tokens();
  int budget = 0;
  for (const v1::SlotUsage& slot : info.slots()) {
    if (slot.slot() == v1::SLOT_SYSTEM || slot.slot() == v1::SLOT_TOOLS) needed -= slot.tokens();
    if (slot.slot() == v1::SLOT_HISTORY) budget = slot.budget();
  }
  // The whole conversation is counted without the reasoning that folds drop.
  needed = WithMargin(needed);
  Absence absence;
  if (folded && call.automatic() && needed <= budget) {
    absence.Add(
        {"",
         absl::StrCat("a higher history.detail folds later and keeps more; with no profile and a budget.history of ",
                      Grouped(needed), ", nothing is folded up to this call"),
         Nested({"budget", "history"}, Json::Number(needed)).Add("profile", {})});
  } else if (needed > budget) {
    absence.Add({"",
                 absl::StrCat("a budget.history of about ", Grouped(needed), ", in place of ", Grouped(budget),
                              ", holds the whole conversation up to this call, if the model's window does"),
                 Nested({"budget", "history"}, Json::Number(needed))});
    if (call.automatic()) absence.patch.Add("profile", {});
  }
  const auto lift = [&](bool binds, absl::string_view group, absl::string_view name) {
    if (binds) absence.Add({"", absl::StrCat("remove ", group, ".", name), Nested({group, name}, {})});
  };
  lift(setting.max_input() > 0 && setting.max_input() < WithMargin(info.full_history_tokens()), "budget", "max_input");
  lift(setting.history().max_raw_turns() > 0, "history", "max_raw_turns");
  lift(setting.history().max_raw_tokens() > 0, "history", "max_raw_tokens");
  if (absence.setting.empty()) absence.setting = "the history slot had room, so look for a FoldSession call";
  return absence;
}

Absence ByTheGate(const v1::GetCallResponse& call) {
  constexpr const char* kAlways = "`recall: RECALL_MODE_ALWAYS` recalls the best matches however weak";
  switch (call.gate()) {
    case v1::GATE_DECISION_CLOSED_SMALL_TALK:
      return {"the gate took the request for small talk, and recalled nothing", kAlways};
    case v1::GATE_DECISION_CLOSED_NO_EVIDENCE:
      return {"the gate found nothing in memory close enough to the request, and recalled nothing", kAlways};
    case v1::GATE_DECISION_CLOSED_DISABLED:
      return {"recall was off or had no room",
              "recall needs room in budget.retrieved, and a `recall` other than RECALL_MODE_NEVER"};
    default:
      return {"the gate opened, but it was not among the best matches for the request",
              "a higher budget.retrieved or retrieval.max_memories recalls more"};
  }
}

}  // namespace

void Absence::Add(const Absence& more) {
  absl::StrAppend(&reason, reason.empty() || more.reason.empty() ? "" : "; ", more.reason);
  absl::StrAppend(&setting, setting.empty() || more.setting.empty() ? "" : "; ", more.setting);
  Merge(more.patch, patch);
}

void Leave(const Absence& absence, v1::Source& source) {
  source.set_presence(v1::PRESENCE_ABSENT);
  source.set_reason(absence.reason);
  source.set_setting(absence.setting);
  if (!absence.patch.items.empty()) source.set_agent_patch_json(absence.patch.Dump());
}

Absence ByOptions(const storage::LogEntry& entry, const Phrase& phrase, const storage::Setting& setting,
                  const TokenCounter& counter) {
  Absence absence;
  if (setting.shapes_input() && IsFromPerson(entry.message()))
    absence.Add({"the agent's input options may change the message",
                 "without `input`, the message is sent as it was typed", Nested({"input"}, {})});
  if (!entry.has_call()) return absence;
  const std::string& tool = entry.call().name();
  const storage::DeclaredTool& declared = Declaration(tool, setting.declared_tools());
  v1::ToolOptions options;
  *options.mutable_fields() = declared.fields();
  const std::string whole = TextOf(entry.message());
  std::string kept = ShapeResult(whole, options, {.counter = counter}).text;
  if (!phrase.Find(kept)) {
    const std::string path = phrase.PathIn(Json::Parse(whole).value_or(Json{}));
    options.add_fields(path);
    Json fields = Json::Array();
    for (const std::string& field : options.fields()) fields.items.push_back(Json::String(field));
    kept = path.empty() ? whole : ShapeResult(whole, options, {.counter = counter}).text;
    absence.Add(
        {"the result was reduced to its tool's fields",
         absl::StrCat(path.empty() ? "remove" : absl::StrCat("add ", path, " to"), " tool_options.", tool, ".fields"),
         Nested({"tool_options", tool, "fields"}, path.empty() ? Json() : fields)});
  }
  if (const int tokens = counter.Count(kept); declared.max_tokens() > 0 && tokens > declared.max_tokens()) {
    absence.Add({absl::StrCat("its tool's max_tokens shortens its ", Grouped(tokens), " tokens to ",
                              Grouped(declared.max_tokens())),
                 absl::StrCat("raise tool_options.", tool, ".max_tokens to ", Grouped(WithMargin(tokens))),
                 Nested({"tool_options", tool, "max_tokens"}, Json::Number(WithMargin(tokens)))});
  }
  return absence;
}

Absence SaidLater() { return {"it was said after this call"}; }

Absence FoldedAway(const storage::LogEntry& entry, FoldFate fate, const storage::Setting& setting,
                   const v1::GetCallResponse& call) {
  Absence absence{
      absl::StrCat(fate.call > 0 ? absl::StrCat("the fold at call ", fate.call) : "a fold", " took the message, and ",
                   fate.had_line ? "the record had no room for this line" : "the record does not quote this part")};
  absence.Add(MoreHistory(setting, call));
  if (entry.has_call()) {
    absence.reason += "; a session does not recall its own tool results";
    absence.setting += "; the built-in tool expand_result lets the model read it again";
  } else if (IsFromHarness(entry.message()) || entry.message().role() == v1::ROLE_SYSTEM) {
    absence.reason += "; only what a person or the assistant said is recalled";
  } else if (entry.do_not_remember()) {
    absence.reason += "; do_not_remember kept it out of long-term memory";
  } else {
    absence.Add(ByTheGate(call));
  }
  return absence;
}

Absence Changed(const v1::Omission& omission, Absence by_options, const storage::Setting& setting,
                const v1::GetCallResponse& call) {
  if (omission.reason() == v1::OMISSION_REASON_OTHER_FORMAT)
    return {"only the provider that made this part can read it", "send the session in the format that it came in"};
  Absence absence = std::move(by_options);
  const bool masked = omission.reason() == v1::OMISSION_REASON_MASKED;
  if (masked || absence.reason.empty()) {
    absence.Add({masked ? "a fold replaced it with a marker"
                        : absl::StrCat("the message was shortened from ", Grouped(omission.original_tokens()),
                                       " tokens to ", Grouped(omission.sent_tokens()))});
    absence.Add(MoreHistory(setting, call));
  } else if (const Absence room = MoreHistory(setting, call, false); !room.patch.items.empty()) {
    // What the options no longer cut needs room.
    absence.Add(room);
  }
  return absence;
}

Absence NotSent(const v1::GetCallResponse& call) {
  if (call.redacted()) return {"a redaction has changed this call since"};
  if (call.call().sent() != v1::SENT_ASSEMBLED) return {"the client's own request went out, and did not hold it"};
  return {"it is in the model's reasoning, which is sent back only as the provider's rules allow"};
}

Absence NotRecalled(const storage::Memory& memory, const storage::Session& session, const v1::GetCallResponse& call) {
  const std::string& memory_namespace = session.memory_namespace();
  if (memory.time() > google::protobuf::util::TimeUtil::TimestampToMicroseconds(call.call().time())) return SaidLater();
  if (memory.memory_namespace() != memory_namespace) {
    return {absl::StrCat("it is in the memory namespace ", Quoted(memory.memory_namespace()),
                         ", and this session is in ", Quoted(memory_namespace)),
            "give both sessions one memory_namespace; through the proxy, name the user in x-contextd-user"};
  }
  if (memory.has_withheld())
    return {"it is withheld, since it was to be forgotten", "UpdateMemory with `withheld: false` restores it"};
  if (!memory.scope().empty() && memory.scope() != session.scope()) {
    return {absl::StrCat("it was said in the scope ", Quoted(memory.scope()), ", and this session is in ",
                         Quoted(session.scope())),
            "give both sessions one `scope`; through the proxy, x-contextd-scope"};
  }
  if (WentUnassembled(call.call())) return {"the client's own request went out, which has no recall"};
  Absence absence = ByTheGate(call);
  if (!memory.key().empty())
    absl::StrAppend(&absence.setting, "; with ", Quoted(memory.key()),
                    " in retrieval.profile_fields, its current value is always shown");
  return absence;
}

}  // namespace contextd
