#include "service/assembly/slots/guidance.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/fingerprint.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

std::string GuidanceText(const std::vector<Guidance::Item>& items, const std::vector<size_t>& chosen) {
  std::vector<absl::string_view> rules;
  std::vector<absl::string_view> examples;
  for (const size_t id : chosen) (items[id].is_example ? examples : rules).push_back(items[id].text);
  return absl::StrCat(rules.empty() ? "" : Block(Label::kRules, absl::StrJoin(rules, "\n")),
                      rules.empty() || examples.empty() ? "" : "\n",
                      examples.empty() ? "" : Block(Label::kExamples, absl::StrJoin(examples, "\n\n")));
}

storage::Injection FitGuidance(const Guidance& guidance, const std::vector<size_t>& relevant, int room,
                               const Model& model) {
  storage::Injection injection;
  injection.set_kind(storage::INJECTION_KIND_GUIDANCE);
  injection.set_spared_tokens(guidance.tokens());
  v1::Omission no_room;
  no_room.set_reason(v1::OMISSION_REASON_RULE_NO_ROOM);
  std::vector<size_t> chosen;
  for (const size_t id : relevant) {
    const Guidance::Item& item = guidance.items()[id];
    if (injection.examples_size() == Guidance::kMostExamples) break;
    chosen.push_back(id);
    if (model.counter.Fits(GuidanceText(guidance.items(), chosen), room - model.facts->overhead().message())) {
      *(item.is_example ? injection.add_examples() : injection.add_rules()) = item.id;
      injection.set_spared_tokens(injection.spared_tokens() - item.tokens);
    } else {
      chosen.pop_back();
      if (!item.is_example) no_room.add_names(item.id);
    }
  }
  injection.set_text(GuidanceText(guidance.items(), chosen));
  if (!no_room.names().empty()) *injection.add_omissions() = std::move(no_room);
  return injection;
}

const storage::Injection* CurrentGuidance(const Draft& draft) {
  return FindCurrent(storage::INJECTION_KIND_GUIDANCE, draft.frame(), draft.live_sequence);
}

}  // namespace

FrameEdit DropOutdatedGuidance(const Draft& draft) {
  const bool outdated = draft.HasCause(v1::EPOCH_CAUSE_AGENT_CHANGED) ||
                        draft.HasCause(v1::EPOCH_CAUSE_BUDGET_CHANGED) || draft.Room() < 0 ||
                        draft.Tokens(v1::SLOT_GUIDANCE) > draft.allowance().guidance();
  if (!outdated) return {};
  const auto is_guidance = [](const storage::Injection& old) { return old.kind() == storage::INJECTION_KIND_GUIDANCE; };
  return {.removed_injections = FindInjections(draft.frame(), is_guidance)};
}

bool NeedsGuidance(const Draft& draft) {
  if (draft.input.agent.guidance().empty()) return false;
  const storage::Injection* current = CurrentGuidance(draft);
  return current == nullptr || current->fingerprint() != Fingerprint(draft.input.request.stage());
}

FrameEdit PlaceGuidance(const std::vector<size_t>& relevant, const Draft& draft) {
  const int room = std::min(draft.allowance().guidance(), draft.RoomBesideHistory() + draft.Tokens(v1::SLOT_GUIDANCE));
  storage::Injection injection = FitGuidance(draft.input.agent.guidance(), relevant, room, draft.input.model);
  injection.set_fingerprint(Fingerprint(draft.input.request.stage()));
  FrameEdit edit;
  const storage::Injection* current = CurrentGuidance(draft);
  if (current == nullptr || current->text() != injection.text() ||
      current->omissions_size() < injection.omissions_size())
    Inject(std::move(injection), draft.session(), edit);
  return edit;
}

}  // namespace contextd
