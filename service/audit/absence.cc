#include "service/audit/absence.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>

#include "base/json.h"
#include "base/status.h"
#include "memory/session/typed.h"

namespace contextd {
namespace {

bool WasOriginal(const v1::Call& call) {
  return call.sent() != v1::SENT_ASSEMBLED && call.sent() != v1::SENT_UNCHANGED &&
         call.sent() != v1::SENT_CACHED_ANSWER;
}

// The budget under which nothing would have been folded or cut.
std::string MoreHistory(const v1::GetCallResponse& call) {
  constexpr int64_t kStep = 100;
  constexpr int64_t kMarginDivisor = 5;
  if (call.automatic()) return "a higher history.detail folds later and keeps more";
  const v1::Call& info = call.call();
  int64_t needed = info.full_history_tokens();
  int budget = 0;
  for (const v1::SlotUsage& slot : info.slots()) {
    if (slot.slot() == v1::SLOT_SYSTEM || slot.slot() == v1::SLOT_TOOLS) needed -= slot.tokens();
    if (slot.slot() == v1::SLOT_HISTORY) budget = slot.budget();
  }
  // The whole conversation is counted without the reasoning that folds drop.
  needed += needed / kMarginDivisor;
  if (needed <= budget)
    return "the history slot had room, so look for a FoldSession call, history.max_raw_turns or history.max_raw_tokens";
  return absl::StrCat("a budget.history of about ", Grouped((needed + kStep - 1) / kStep * kStep), ", in place of ",
                      Grouped(budget), ", holds the whole conversation up to this call");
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

Absence SaidLater() { return {"it was said after this call"}; }

Absence FoldedAway(const storage::LogEntry& entry, FoldFate fate, const v1::GetCallResponse& call) {
  Absence absence{
      absl::StrCat(fate.call > 0 ? absl::StrCat("the fold at call ", fate.call) : "a fold", " took the message, and ",
                   fate.had_line ? "the record had no room for this line" : "the record does not quote this part"),
      MoreHistory(call)};
  if (entry.has_call()) {
    absence.reason += "; tool results are not recalled";
    absence.setting += "; the built-in tool expand_result lets the model read it again";
  } else if (IsFromHarness(entry.message()) || entry.message().role() == v1::ROLE_SYSTEM) {
    absence.reason += "; only what a person or the assistant said is recalled";
  } else if (entry.do_not_remember()) {
    absence.reason += "; do_not_remember kept it out of long-term memory";
  } else {
    const Absence gate = ByTheGate(call);
    absl::StrAppend(&absence.reason, "; ", gate.reason);
    absl::StrAppend(&absence.setting, "; ", gate.setting);
  }
  return absence;
}

Absence Changed(const v1::Omission& omission, const v1::GetCallResponse& call) {
  const std::string sizes =
      absl::StrCat(" from ", Grouped(omission.original_tokens()), " tokens to ", Grouped(omission.sent_tokens()));
  const std::string options = absl::StrCat("tool_options.", omission.names().empty() ? "" : omission.names(0));
  switch (omission.reason()) {
    case v1::OMISSION_REASON_MASKED:
      return {"a fold replaced it with a marker", MoreHistory(call)};
    case v1::OMISSION_REASON_FIELDS_FILTERED:
      return {"the result was reduced to its tool's fields," + sizes,
              absl::StrCat("add its field to ", options, ".fields")};
    case v1::OMISSION_REASON_INPUT_SHAPED:
      return {"the agent's input options changed the message," + sizes,
              "without `input`, the message is sent as it was typed"};
    case v1::OMISSION_REASON_OTHER_FORMAT:
      return {"only the provider that made this part can read it", "send the session in the format that it came in"};
    default:
      break;
  }
  Absence absence{"the message was shortened" + sizes, MoreHistory(call)};
  if (!omission.names().empty()) {
    const std::string own = absl::StrCat("raise ", options, ".max_tokens if it is set");
    absence.setting = call.call().folded_through() == 0 && call.call().epoch() == 1 && !call.call().folded()
                          ? own
                          : absl::StrCat(absence.setting, "; ", own);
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
  if (WasOriginal(call.call())) return {"the client's own request went out, which has no recall"};
  Absence absence = ByTheGate(call);
  if (!memory.key().empty())
    absl::StrAppend(&absence.setting, "; with ", Quoted(memory.key()),
                    " in retrieval.profile_fields, its current value is always shown");
  return absence;
}

}  // namespace contextd
