#include "service/assembly/units.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "memory/message.h"

namespace contextd {

std::vector<Unit> SplitUnits(std::vector<WindowItem>& window) {
  std::vector<Unit> units;
  for (WindowItem& item : window) {
    if (!units.empty() && !item.entry->late() && item.entry->call().sequence() == units.back().front().sequence()) {
      units.back() = {units.back().data(), units.back().size() + 1};
    } else {
      units.emplace_back(&item, 1);
    }
  }
  return units;
}

bool IsExchange(Unit unit) { return !unit.front().message().tool_calls().empty() || unit.front().entry->has_call(); }

size_t StartOfTurns(const std::vector<Unit>& units, int turns) {
  size_t start = units.size();
  while (turns > 0 && start > 0) turns -= units[--start].front().message().role() == v1::ROLE_USER ? 1 : 0;
  return start;
}

const WindowItem* LiveRequest(const std::vector<WindowItem>& window) {
  const auto found = std::find_if(window.rbegin(), window.rend(),
                                  [](const WindowItem& item) { return item.message().role() == v1::ROLE_USER; });
  return found == window.rend() ? nullptr : &*found;
}

int Rendering::Tokens(v1::Slot slot) const {
  int tokens = 0;
  for (const Entry& entry : entries) tokens += entry.slot == slot ? entry.tokens : 0;
  return tokens;
}

UnitRenderer::UnitRenderer(const Session& session, const Agent& agent, const Model& model)
    : reasoning_from(model.facts->binds_reasoning() ? session.record.frame().reasoning_from() : 0),
      agent_(agent),
      model_(model) {
  const storage::Window& window = session.history.checkpoint->window();
  reasoning_from = std::max(reasoning_from, window.reasoning_from());
  for (const storage::Cut& cut : window.cuts()) cuts[cut.sequence()] = cut;
}

void UnitRenderer::Render(Unit unit, Rendering& out) const {
  std::vector<bool> answered(unit.front().message().tool_calls_size());
  std::vector<Entry> attachments;
  const size_t head = out.entries.size();
  for (WindowItem& item : unit) {
    const bool leads = &item == unit.data();
    Treatment treatment{
        .with_reasoning = item.message().role() == v1::ROLE_ASSISTANT && item.sequence() >= reasoning_from,
        .late = leads && item.entry->has_call()};
    if (const auto cut = cuts.find(item.sequence()); cut != cuts.end()) {
      treatment.masked = cut->second.masked();
      treatment.limit = cut->second.limit();
    }
    const Piece& piece = Present(item, treatment, agent_, model_);
    if (piece.entry.message) out.entries.push_back(piece.entry);
    if (piece.attachments.message) attachments.push_back(piece.attachments);
    if (piece.omission) out.omissions.push_back(*piece.omission);
    if (piece.withheld) out.withheld.push_back(item.sequence());
    if (!piece.repair.empty()) out.repairs.push_back(absl::StrCat("message ", item.sequence(), " ", piece.repair));
    if (item.message().role() == v1::ROLE_USER && agent_.input().enabled()) {
      out.input.set_original_tokens(piece.omission ? piece.omission->original_tokens() : piece.entry.tokens);
      out.input.set_sent_tokens(piece.entry.tokens);
      out.input.mutable_changes()->Assign(piece.changes.begin(), piece.changes.end());
    }
    if (!leads) answered[item.entry->call().index()] = true;
  }
  for (int i = 0; i < std::ssize(answered); ++i) {
    if (answered[i]) continue;
    const v1::ToolCall& call = out.entries[head].message->tool_calls(i);
    v1::Message result = TextMessage(v1::ROLE_TOOL, "[cancelled: no result]");
    result.set_tool_call_id(call.id());
    result.set_name(call.name());
    out.repairs.push_back(absl::StrCat("message ", unit.front().sequence(), " has an unanswered call to ", call.name(),
                                       "; it is closed as cancelled"));
    out.entries.push_back(Entry::Of(std::move(result), model_));
  }
  out.entries.insert(out.entries.end(), attachments.begin(), attachments.end());
}

int UnitRenderer::Tokens(Unit unit) const {
  Rendering rendering;
  Render(unit, rendering);
  return rendering.Tokens(v1::SLOT_HISTORY);
}

}  // namespace contextd
