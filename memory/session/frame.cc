#include "memory/session/frame.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/erase_if.h"

namespace contextd {
namespace {

void Rewind(int64_t sequence, storage::Frame& frame) {
  frame.set_sent_through(std::min(frame.sent_through(), sequence));
  frame.set_reasoning_from(std::min(frame.reasoning_from(), sequence + 1));
  frame.set_drafted_through(std::min(frame.drafted_through(), sequence));
  frame.set_facts_through(std::min(frame.facts_through(), sequence));
  frame.clear_drafted_under();
  if (frame.own_summary().through() > sequence) frame.clear_own_summary();
  if (frame.request() > sequence) {
    frame.clear_request();
    frame.clear_cacheable();
  }
  if (frame.cached_reply() > sequence) frame.clear_cached_reply();
  EraseIf(*frame.mutable_injections(),
          [&](const storage::Injection& injection) { return injection.made_at() > sequence; });
}

void EditInjections(FrameEdit& edit, google::protobuf::RepeatedPtrField<storage::Injection>& injections) {
  for (size_t i = edit.removed_injections.size(); i-- > 0;) injections.DeleteSubrange(edit.removed_injections[i], 1);
  for (const int64_t deleted : edit.deleted_memories) {
    for (storage::Injection& injection : injections)
      EraseIf(*injection.mutable_memories(), [&](int64_t id) { return id == deleted; });
  }
  for (storage::Injection& added : edit.added_injections) {
    EraseIf(injections,
            [&](const auto& old) { return old.kind() == added.kind() && old.made_at() == added.made_at(); });
    injections.Add(std::move(added));
    std::stable_sort(injections.pointer_begin(), injections.pointer_end(),
                     [](const storage::Injection* a, const storage::Injection* b) {
                       return std::tuple(a->after(), a->made_at(), InjectionOrder(a->kind())) <
                              std::tuple(b->after(), b->made_at(), InjectionOrder(b->kind()));
                     });
  }
}

void SetPrefix(FrameEdit::Prefix prefix, storage::Frame& frame) {
  const bool other_model = prefix.setting.model() != frame.setting().model();
  if (other_model) frame.clear_calibration();
  // Two models or two formats share no cache.
  if (other_model || prefix.setting.format() != frame.setting().format()) frame.clear_sent();
  *frame.mutable_setting() = std::move(prefix.setting);
  frame.mutable_offered_tools()->Assign(prefix.offered_tools.begin(), prefix.offered_tools.end());
  frame.set_routed(prefix.routed);
}

void SetSent(const FrameEdit::Sent& sent, storage::Frame& frame) {
  frame.set_epoch(sent.epoch);
  frame.clear_causes();
  frame.set_sent_through(sent.through);
  frame.set_request(sent.live_sequence);
  frame.mutable_sent()->Assign(sent.blocks.begin(), sent.blocks.end());
  frame.set_shared(sent.shared);
  frame.set_estimate(sent.estimate);
}

}  // namespace

bool FrameEdit::ChangesMessages(const storage::Frame& frame) const {
  return rewind_to || !removed_injections.empty() || !added_injections.empty() || !deleted_memories.empty() ||
         (reasoning && reasoning->from != frame.reasoning_from());
}

void ApplyFrameEdit(FrameEdit edit, storage::Frame& frame) {
  EditInjections(edit, *frame.mutable_injections());
  if (edit.rewind_to) Rewind(*edit.rewind_to, frame);
  for (const v1::EpochCause cause : edit.causes) {
    if (std::ranges::count(frame.causes(), cause) == 0) frame.add_causes(cause);
  }
  if (edit.invalidates_recall) frame.clear_request();
  if (edit.prefix) SetPrefix(*std::move(edit.prefix), frame);
  if (edit.recall) {
    frame.set_gate(edit.recall->gate);
    const std::vector<std::string>& missing = edit.recall->missing_profile_fields;
    frame.mutable_missing_profile_fields()->Assign(missing.begin(), missing.end());
  }
  if (edit.reasoning) {
    frame.set_prefix(edit.reasoning->prefix);
    frame.set_reasoning_from(edit.reasoning->from);
    frame.set_imported_under(edit.reasoning->imported_under);
  }
  if (edit.sent) SetSent(*edit.sent, frame);
  if (edit.drafts) {
    frame.set_drafted_through(edit.drafts->through);
    frame.set_drafted_under(edit.drafts->under);
  }
  if (edit.drops_own_summary) frame.clear_own_summary();
  if (edit.own_summary) *frame.mutable_own_summary() = *std::move(edit.own_summary);
  if (edit.rent) frame.set_rent(*edit.rent);
  if (edit.refusals) *frame.mutable_refusals() = *edit.refusals;
  if (edit.facts_through) frame.set_facts_through(*edit.facts_through);
  if (edit.drops_estimate) frame.clear_estimate();
  if (edit.calibration) frame.set_calibration(*edit.calibration);
  if (edit.drops_cacheable) frame.clear_cacheable();
  if (edit.cacheable) *frame.mutable_cacheable() = *std::move(edit.cacheable);
  if (edit.cached_reply) frame.set_cached_reply(*edit.cached_reply);
}

std::vector<int> FindInjections(const storage::Frame& frame,
                                absl::FunctionRef<bool(const storage::Injection&)> matches) {
  std::vector<int> positions;
  for (int i = 0; i < frame.injections_size(); ++i) {
    if (matches(frame.injections(i))) positions.push_back(i);
  }
  return positions;
}

int InjectionOrder(storage::InjectionKind kind) {
  static constexpr std::array kOrder = {storage::INJECTION_KIND_PAGE,         storage::INJECTION_KIND_GUIDANCE,
                                        storage::INJECTION_KIND_MEMORY,       storage::INJECTION_KIND_DOCUMENTS,
                                        storage::INJECTION_KIND_TURN_CONTEXT, storage::INJECTION_KIND_OUTPUT,
                                        storage::INJECTION_KIND_TASK,         storage::INJECTION_KIND_RESUME};
  return static_cast<int>(std::ranges::find(kOrder, kind) - kOrder.begin());
}

}  // namespace contextd
