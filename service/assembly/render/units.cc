#include "service/assembly/render/units.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"

namespace contextd {

namespace {

bool Joins(const WindowMessage& item, Unit unit) {
  if (IsFromHarness(item.message()))
    return unit.front().message().role() == v1::ROLE_ASSISTANT && unit.back().sequence() + 1 == item.sequence();
  return !item.entry->late() && item.entry->call().sequence() == unit.front().sequence();
}

}  // namespace

std::vector<Unit> SplitUnits(const std::vector<WindowMessage>& window) {
  std::vector<Unit> units;
  for (const WindowMessage& item : window) {
    if (!units.empty() && Joins(item, units.back())) {
      units.back() = {units.back().data(), units.back().size() + 1};
    } else {
      units.emplace_back(&item, 1);
    }
  }
  return units;
}

bool IsExchange(Unit unit) {
  return !unit.front().message().tool_calls().empty() || unit.front().entry->has_call() ||
         IsFromHarness(unit.back().message());
}

size_t StartOfTurns(const std::vector<Unit>& units, int turns) {
  size_t start = units.size();
  while (turns > 0 && start > 0) turns -= IsFromPerson(units[--start].front().message()) ? 1 : 0;
  return start;
}

const WindowMessage* LiveMessage(const std::vector<WindowMessage>& window) {
  const auto found = std::find_if(window.rbegin(), window.rend(),
                                  [](const WindowMessage& item) { return IsFromPerson(item.message()); });
  return found == window.rend() ? nullptr : &*found;
}

int64_t LiveSequence(const Session& session) {
  const WindowMessage* live = LiveMessage(session.history.window);
  return live == nullptr ? 0 : live->sequence();
}

int Rendering::Tokens(v1::Slot slot) const {
  int tokens = 0;
  for (const RenderedMessage& rendered : messages) tokens += rendered.slot == slot ? rendered.tokens : 0;
  return tokens;
}

UnitRenderer::UnitRenderer(const Session& session, const Agent& agent, const Model& model)
    : reasoning_from(model.facts->binds_reasoning() ? session.frame().reasoning_from() : 0),
      requests_from(session.history.checkpoint->window().requests_from()),
      agent_(agent),
      model_(model) {
  const storage::Window& window = session.history.checkpoint->window();
  reasoning_from = std::max(reasoning_from, window.reasoning_from());
  for (const storage::Cut& cut : window.cuts()) cuts[cut.sequence()] = cut;
  for (const WindowMessage& item : session.history.window) {
    if (IsFromPerson(item.message())) requests_.push_back(&item.message());
  }
}

const v1::Message* UnitRenderer::RequestBefore(int64_t sequence) const {
  const auto after = std::ranges::upper_bound(requests_, sequence, {}, &v1::Message::sequence);
  return after != requests_.begin() && after[-1]->sequence() >= requests_from ? after[-1] : nullptr;
}

void UnitRenderer::Render(Unit unit, Rendering& out) const {
  std::vector<bool> answered(unit.front().message().tool_calls_size());
  std::vector<RenderedMessage> after_results;
  const size_t head = out.messages.size();
  for (const WindowMessage& item : unit) {
    const bool leads = &item == unit.data();
    RenderOptions options{
        .with_reasoning = item.message().role() == v1::ROLE_ASSISTANT && item.sequence() >= reasoning_from,
        .late = leads && item.entry->has_call()};
    if (item.entry->has_call()) options.request = RequestBefore(item.sequence());
    if (const auto cut = cuts.find(item.sequence()); cut != cuts.end()) {
      options.masked = cut->second.masked();
      options.limit = cut->second.limit();
      options.changed_in = cut->second.changed_in();
    }
    const RenderResult& rendered = RenderMessage(item, options, agent_, model_);
    if (rendered.sent.message)
      (leads || item.entry->has_call() ? out.messages : after_results).push_back(rendered.sent);
    if (rendered.attachments.message) after_results.push_back(rendered.attachments);
    if (rendered.omission) out.omissions.push_back(*rendered.omission);
    if (rendered.fields_unmatched) out.fields_unmatched.push_back(item.entry.get());
    if (rendered.withheld) out.withheld.push_back(item.sequence());
    if (!rendered.repair.empty())
      out.repairs.push_back(absl::StrCat("message ", item.sequence(), " ", rendered.repair));
    if (IsFromPerson(item.message()) && agent_.input().enabled()) {
      out.input.set_original_tokens(rendered.omission ? rendered.omission->original_tokens() : rendered.sent.tokens);
      out.input.set_sent_tokens(rendered.sent.tokens);
      out.input.mutable_changes()->Assign(rendered.changes.begin(), rendered.changes.end());
    }
    if (!leads && item.entry->has_call()) answered[item.entry->call().index()] = true;
  }
  for (int i = 0; i < std::ssize(answered); ++i) {
    if (answered[i]) continue;
    const v1::ToolCall& call = out.messages[head].message->tool_calls(i);
    v1::Message result = TextMessage(v1::ROLE_TOOL, "[cancelled: no result]");
    result.set_tool_call_id(call.id());
    result.set_name(call.name());
    out.repairs.push_back(absl::StrCat("message ", unit.front().sequence(), " has an unanswered call to ", call.name(),
                                       "; it is closed as cancelled"));
    out.messages.push_back(RenderedMessage::Of(std::move(result), model_));
  }
  out.messages.insert(out.messages.end(), after_results.begin(), after_results.end());
}

int UnitRenderer::Tokens(Unit unit) const {
  Rendering rendering;
  Render(unit, rendering);
  return rendering.Tokens(v1::SLOT_HISTORY);
}

}  // namespace contextd
