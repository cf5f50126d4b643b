#include "service/assembly/epoch.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "service/assembly/fold/fold.h"
#include "service/assembly/fold/payoff.h"

namespace contextd {
namespace {

storage::Setting SettingOf(const Draft& draft) {
  const Agent& agent = draft.input.agent;
  storage::Setting setting;
  setting.set_agent(Fingerprint(draft.system.prompt, agent.fingerprint()));
  setting.set_model(draft.input.model.name);
  setting.set_format(draft.input.request.format());
  setting.set_budget(Fingerprint(agent.settings().budget()));
  setting.set_session_context(Fingerprint(draft.session().record.session_context()));
  setting.set_in_place(draft.input.client != nullptr);
  setting.set_automatic(agent.settings().automatic());
  setting.set_keeps_given(agent.keeps_given());
  setting.set_names_originals(agent.names_originals());
  const v1::RetrievalOptions& retrieval = agent.settings().retrieval();
  setting.set_drops_outcomes(retrieval.has_remember_outcomes() && !retrieval.remember_outcomes());
  setting.set_shapes_input(agent.definition().has_input());
  setting.set_max_input(agent.settings().budget().max_input());
  *setting.mutable_history() = agent.settings().history();
  if (draft.input.request.own_summaries()) setting.mutable_history()->set_own_summaries(true);
  const FoldRoom room{.limit = draft.allowance().history(),
                      .kept = agent.settings().automatic() ? std::optional(TokensToKeep(draft)) : std::nullopt};
  setting.set_history_allowance(room.slot());
  *setting.mutable_declared_tools() = agent.declared_tools();
  for (const auto& [name, kind] : agent.built_in()) setting.add_built_in_tools(name);
  for (const auto* tools : {&draft.offer.tools, &draft.offer.deferred}) {
    for (const v1::Tool* tool : *tools) {
      if (draft.input.model.NameOf(tool->name()) != tool->name()) setting.add_renamed_tools(tool->name());
    }
  }
  const v1::ChatServerUse& use = agent.definition().chat_server();
  setting.set_drafts_summaries(draft.input.has_chat_server && !setting.history().own_summaries() &&
                               (use.summaries() || !use.has_summaries()));
  return setting;
}

}  // namespace

FrameEdit AdoptSetting(const Draft& draft) {
  const storage::Frame& frame = draft.frame();
  FrameEdit edit;
  FrameEdit::Prefix& prefix =
      edit.prefix.emplace(FrameEdit::Prefix{.setting = SettingOf(draft), .routed = draft.offer.routed});
  for (const v1::Tool* tool : draft.offer.tools) prefix.offered_tools.push_back(tool->name());
  std::ranges::sort(prefix.offered_tools);
  if (frame.epoch() == 0) {
    edit.causes = {v1::EPOCH_CAUSE_FIRST_CALL};
    return edit;
  }

  const storage::Setting& now = prefix.setting;
  const storage::Setting& last = frame.setting();
  const auto is_new = [&](const std::string& tool) { return !std::ranges::binary_search(frame.offered_tools(), tool); };
  if (now.agent() != last.agent()) edit.causes.push_back(v1::EPOCH_CAUSE_AGENT_CHANGED);
  if (now.model() != last.model()) edit.causes.push_back(v1::EPOCH_CAUSE_MODEL_CHANGED);
  if (now.format() != last.format()) edit.causes.push_back(v1::EPOCH_CAUSE_FORMAT_CHANGED);
  if (now.budget() != last.budget()) edit.causes.push_back(v1::EPOCH_CAUSE_BUDGET_CHANGED);
  if (now.session_context() != last.session_context()) edit.causes.push_back(v1::EPOCH_CAUSE_SESSION_CONTEXT_CHANGED);
  if (draft.offer.revoked) edit.causes.push_back(v1::EPOCH_CAUSE_TOOL_REVOKED);
  if (now.agent() == last.agent() && std::ranges::any_of(prefix.offered_tools, is_new))
    edit.causes.push_back(v1::EPOCH_CAUSE_TOOL_NEEDED);
  return edit;
}

FrameEdit CloseFrame(const Draft& draft, const std::vector<CacheBlock>& blocks, int estimate,
                     v1::AssembleContextResponse& reply) {
  const storage::Frame& frame = draft.frame();
  const Model& model = draft.input.model;
  const auto [ours, theirs] = std::ranges::mismatch(blocks, frame.sent(), {}, &CacheBlock::fingerprint);
  int cached = 0;
  for (auto block = blocks.begin(); block != ours; ++block) cached += block->tokens;
  const int least = model.facts->min_cached_tokens();
  reply.set_expected_cached_tokens(least > 0 && cached >= least && !draft.cache_expired ? cached : 0);

  *reply.mutable_epoch_causes() = frame.causes();
  const bool extends_last = theirs == frame.sent().end();
  if (!extends_last && frame.causes().empty() && !draft.rewrote_last_turn)
    reply.add_epoch_causes(v1::EPOCH_CAUSE_CONTENT_REPLACED);
  reply.set_epoch(frame.epoch() + (reply.epoch_causes().empty() ? 0 : 1));

  // A retry is marked for the cache as the request that it repeats.
  const bool retry = extends_last && ours == blocks.end();
  FrameEdit::Sent sent{.epoch = reply.epoch(),
                       .through = draft.session().record.last_sequence(),
                       .live_sequence = draft.live_sequence,
                       .blocks = std::vector<uint32_t>(blocks.size()),
                       .shared = retry ? frame.shared() : static_cast<int>(ours - blocks.begin()),
                       .estimate = model.estimated ? estimate : 0};
  std::ranges::transform(blocks, sent.blocks.begin(), &CacheBlock::fingerprint);
  return {.sent = std::move(sent)};
}

}  // namespace contextd
