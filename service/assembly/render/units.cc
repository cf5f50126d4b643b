#include "service/assembly/render/units.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "service/formats/blocks.h"

namespace contextd {

namespace {

bool Joins(const WindowMessage& item, Unit unit) {
  if (IsFromHarness(item.message()))
    return unit.front().message().role() == v1::ROLE_ASSISTANT && unit.back().sequence() + 1 == item.sequence();
  if (item.entry->continues()) return unit.back().message().role() == v1::ROLE_ASSISTANT;
  return !item.entry->late() && item.entry->call().sequence() >= unit.front().sequence();
}

// The message that leads a unit, with those that continue it.
Unit HeadOf(Unit unit) {
  size_t size = 1;
  while (size < unit.size() && unit[size].entry->continues()) ++size;
  return unit.first(size);
}

// A reply's calls in order, each with its result if that has come.
struct Pairs {
  explicit Pairs(Unit unit) {
    const Unit head = HeadOf(unit);
    for (const WindowMessage& item : head) {
      firsts.push_back(calls.size());
      for (const v1::ToolCall& call : item.message().tool_calls()) calls.push_back(&call);
    }
    results.resize(calls.size());
    for (const WindowMessage& item : unit.subspan(head.size())) {
      if (item.entry->has_call()) results[PositionOf(item, unit)] = &item.message();
    }
  }

  size_t PositionOf(const WindowMessage& result, Unit unit) const {
    return firsts[result.entry->call().sequence() - unit.front().sequence()] + result.entry->call().index();
  }

  bool StayInKind(const Model& model) const {
    for (size_t at = 0; at < calls.size(); ++at) {
      const v1::Message& result = results[at] != nullptr ? *results[at] : v1::Message::default_instance();
      if (!calls[at]->type().empty() && !StaysInKind(*calls[at], result, model)) return false;
    }
    return true;
  }

  absl::InlinedVector<size_t, 2> firsts;
  absl::InlinedVector<const v1::ToolCall*, 4> calls;
  absl::InlinedVector<const v1::Message*, 4> results;
};

v1::Message Cancelled(const v1::ToolCall& call) {
  v1::Message result = TextMessage(v1::ROLE_TOOL, "[cancelled: no result]");
  result.set_tool_call_id(call.id());
  result.set_name(call.name());
  result.set_is_error(!call.type().empty());
  MatchKind(call.type().empty() ? nullptr : &call, result);
  return result;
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
  const auto calls = [](const WindowMessage& item) { return !item.message().tool_calls().empty(); };
  return std::ranges::any_of(unit, calls) || unit.front().entry->has_call() || IsFromHarness(unit.back().message());
}

bool IsDocument(const WindowMessage& item) {
  constexpr int kLongTask = 300;
  constexpr int kLongMessage = 2000;
  const auto is_attached = [](const v1::Part& part) { return part.has_image() || part.has_opaque(); };
  return IsFromPerson(item.message()) &&
         (item.entry->tokens() >= (item.sequence() == 1 ? kLongTask : kLongMessage) ||
          std::ranges::any_of(item.message().parts(), is_attached)) &&
         IsConversation(item.message());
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

bool EndsUnfinished(const Session& session) {
  return !session.history.window.empty() && session.history.window.back().message().unfinished();
}

UnitRenderer::UnitRenderer(const Session& session, const AssemblyInput& input)
    : reasoning_from(input.model.binds_reasoning() ? session.frame().reasoning_from() : 0),
      requests_from(session.history.checkpoint->window().requests_from()),
      last_sequence_(session.record.last_sequence()),
      agent_(input.agent),
      model_(input.model),
      client_(input.client) {
  const storage::Window& window = session.history.checkpoint->window();
  reasoning_from = std::max(reasoning_from, window.reasoning_from());
  for (const storage::Cut& cut : window.cuts()) cuts[cut.sequence()] = cut;
  for (const WindowMessage& item : session.history.window) {
    if (IsFromPerson(item.message())) requests_.push_back(&item.message());
  }
  for (const WindowMessage& item : session.history.window) {
    if (item.message().role() != v1::ROLE_ASSISTANT || item.sequence() <= window.folded_through()) continue;
    if (cut_off_from_ == 0) cut_off_from_ = item.sequence();
    if (window.folded_through() == 0 || !LeansOnEarlier(item.message())) break;
    cut_off_through_ = item.sequence();
  }
}

const v1::Message* UnitRenderer::RequestBefore(int64_t sequence) const {
  const auto after = std::ranges::upper_bound(requests_, sequence, {}, &v1::Message::sequence);
  return after != requests_.begin() && after[-1]->sequence() >= requests_from ? after[-1] : nullptr;
}

RenderOptions UnitRenderer::OptionsFor(Unit items) const {
  const WindowMessage& item = items.front();
  RenderOptions options{
      .with_reasoning = item.message().role() == v1::ROLE_ASSISTANT && item.sequence() >= reasoning_from,
      .open_ended = items.back().message().unfinished() && items.back().sequence() == last_sequence_};
  if (item.entry->has_call()) options.request = RequestBefore(item.sequence());
  if (const auto cut = cuts.find(item.sequence()); cut != cuts.end()) {
    options.masked = cut->second.masked();
    options.limit = cut->second.limit();
    options.changed_in = cut->second.changed_in();
    if (cut->second.given() && !requests_.empty()) options.request = requests_.back();
  }
  return options;
}

void UnitRenderer::Report(const WindowMessage& item, const RenderResult& rendered, Rendering& out) const {
  if (rendered.omission) out.omissions.push_back(*rendered.omission);
  if (rendered.fields_unmatched) out.fields_unmatched.push_back(item.entry.get());
  if (rendered.withheld) out.withheld.push_back(item.sequence());
  if (rendered.refers) out.last_reference = item.sequence();
  if (!rendered.repair.empty()) out.repairs.push_back(absl::StrCat("message ", item.sequence(), " ", rendered.repair));
  if (IsFromPerson(item.message()) && agent_.input().enabled()) {
    out.input.set_original_tokens(rendered.omission ? rendered.omission->original_tokens() : rendered.sent.tokens);
    out.input.set_sent_tokens(rendered.sent.tokens);
    out.input.mutable_changes()->Assign(rendered.changes.begin(), rendered.changes.end());
  }
}

bool UnitRenderer::RenderInPlace(Unit unit, Rendering& out) const {
  // The signature may have been on a call that was kept from the client.
  if (client_->lacks_rounds && model_.facts->signs_calls() && IsExchange(unit)) return false;
  while (!unit.empty() && unit.front().sequence() < client_->sequences.front()) unit.remove_prefix(1);
  if (!std::ranges::all_of(unit, [&](const WindowMessage& item) { return client_->Find(item.message()) != nullptr; }))
    return false;
  for (const WindowMessage& item : unit) {
    RenderOptions options = OptionsFor({&item, 1});
    options.in_place = true;
    options.with_reasoning |= !model_.binds_reasoning();
    const RenderResult& rendered = RenderMessage({&item, 1}, options, agent_, model_);
    out.messages.push_back(rendered.sent);
    Report(item, rendered, out);
  }
  return true;
}

void UnitRenderer::Render(Unit unit, Rendering& out) const {
  if (client_ != nullptr && RenderInPlace(unit, out)) return;
  const Pairs pairs(unit);
  const bool in_kind = pairs.StayInKind(model_);
  std::vector<RenderedMessage> after_results;
  const size_t head = out.messages.size();
  for (size_t at = 0; at < unit.size();) {
    const bool leads = at == 0;
    const Unit items = leads ? HeadOf(unit) : unit.subspan(at, 1);
    const WindowMessage& item = items.front();
    at += items.size();
    RenderOptions options = OptionsFor(items);
    options.late = leads && item.entry->has_call();
    options.as_functions = !in_kind;
    options.cut_off = unit.front().message().role() == v1::ROLE_ASSISTANT && unit.front().sequence() >= cut_off_from_ &&
                      unit.front().sequence() <= cut_off_through_;
    if (!leads && in_kind && item.entry->has_call()) {
      const v1::ToolCall* call = pairs.calls[pairs.PositionOf(item, unit)];
      options.typed_call = call->type().empty() ? nullptr : call;
    }
    const RenderResult& rendered = RenderMessage(items, options, agent_, model_);
    if (rendered.sent.message)
      (leads || item.entry->has_call() ? out.messages : after_results).push_back(rendered.sent);
    if (rendered.attachments.message) after_results.push_back(rendered.attachments);
    Report(item, rendered, out);
  }
  for (int i = 0; i < std::ssize(pairs.results); ++i) {
    if (pairs.results[i] != nullptr) continue;
    const v1::ToolCall& call = out.messages[head].message->tool_calls(i);
    out.repairs.push_back(absl::StrCat("message ", unit.front().sequence(), " has an unanswered call to ", call.name(),
                                       "; it is closed as cancelled"));
    out.messages.push_back(RenderedMessage::Of(Cancelled(call), model_));
  }
  out.messages.insert(out.messages.end(), after_results.begin(), after_results.end());
}

int UnitRenderer::Tokens(Unit unit) const {
  Rendering rendering;
  Render(unit, rendering);
  int tokens = 0;
  for (const RenderedMessage& rendered : rendering.messages) tokens += rendered.tokens;
  return tokens;
}

}  // namespace contextd
