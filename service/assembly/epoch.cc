#include "service/assembly/epoch.h"

#include <algorithm>

namespace contextd {

void AdoptSetting(storage::Setting setting, const Offer& offer, Session& session) {
  storage::Frame& frame = *session.record.mutable_frame();
  const storage::Setting& last = frame.setting();
  const auto note = [&](bool changed, v1::EpochCause cause) {
    if (changed && frame.epoch() > 0) session.AddCause(cause);
  };
  if (frame.epoch() == 0) session.AddCause(v1::EPOCH_CAUSE_FIRST_CALL);
  note(setting.agent() != last.agent(), v1::EPOCH_CAUSE_AGENT_CHANGED);
  note(setting.model() != last.model(), v1::EPOCH_CAUSE_MODEL_CHANGED);
  note(setting.format() != last.format(), v1::EPOCH_CAUSE_FORMAT_CHANGED);
  note(setting.budget() != last.budget(), v1::EPOCH_CAUSE_BUDGET_CHANGED);
  note(setting.session_context() != last.session_context(), v1::EPOCH_CAUSE_SESSION_CONTEXT_CHANGED);
  note(offer.revoked, v1::EPOCH_CAUSE_TOOL_REVOKED);
  note(setting.agent() == last.agent() &&
           std::ranges::any_of(
               offer.tools,
               [&](const v1::Tool* tool) { return !std::ranges::binary_search(frame.offered_tools(), tool->name()); }),
       v1::EPOCH_CAUSE_TOOL_NEEDED);

  if (setting.model() != last.model()) frame.clear_calibration();
  if (setting.model() != last.model() || setting.format() != last.format()) frame.clear_sent();  // No cache is shared.
  *frame.mutable_setting() = std::move(setting);
  frame.set_routed(offer.routed);
  frame.clear_offered_tools();
  for (const v1::Tool* tool : offer.tools) frame.add_offered_tools(tool->name());
}

void CloseFrame(const std::vector<CacheBlock>& blocks, bool rewrote_last_turn, const Model& model,
                storage::Frame& frame, v1::AssembleContextResponse& reply) {
  const auto [ours, theirs] = std::ranges::mismatch(blocks, frame.sent(), {}, &CacheBlock::fingerprint);
  int cached = 0;
  for (auto block = blocks.begin(); block != ours; ++block) cached += block->tokens;
  const int least = model.facts->min_cached_tokens();
  reply.set_expected_cached_tokens(least > 0 && cached >= least ? cached : 0);

  // A retry is marked for the cache as the request that it repeats.
  if (ours != blocks.end() || theirs != frame.sent().end())
    frame.set_shared(static_cast<int32_t>(ours - blocks.begin()));

  if (theirs != frame.sent().end() && frame.causes().empty() && !rewrote_last_turn) {
    frame.add_causes(v1::EPOCH_CAUSE_CONTENT_REPLACED);
  }
  if (!frame.causes().empty()) frame.set_epoch(frame.epoch() + 1);
  reply.set_epoch(frame.epoch());
  reply.mutable_epoch_causes()->Swap(frame.mutable_causes());
  frame.clear_sent();
  for (const CacheBlock& block : blocks) frame.add_sent(block.fingerprint);
}

}  // namespace contextd
