#include "service/assembly/render/body.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "base/status.h"
#include "service/assembly/fold/own_summary.h"

namespace contextd {
namespace {

// An automatic profile sends a limit only where the caller asked for one or the provider requires it.
bool LimitsOutput(const Draft& draft) {
  const Agent& agent = draft.input.agent;
  return !agent.settings().automatic() || agent.definition().budget().has_output() || draft.output.reserve ||
         draft.input.model.format == v1::FORMAT_ANTHROPIC;
}

}  // namespace

std::vector<CacheBlock> CacheBlocks(const Draft& draft, const Conversation& conversation) {
  const Offer& offer = draft.offer;
  const std::string beside_tools = draft.Schema() + draft.input.params.hosted_tools;
  const uint64_t tools = beside_tools.empty() ? offer.fingerprint : Fingerprint(beside_tools, offer.fingerprint);
  std::vector<CacheBlock> blocks = {{static_cast<uint32_t>(tools), offer.tokens}};
  blocks.reserve(1 + draft.system.messages.size() + conversation.messages.size());
  for (const std::vector<RenderedMessage>* messages : {&draft.system.messages, &conversation.messages}) {
    for (const RenderedMessage& rendered : *messages)
      blocks.push_back({rendered.fingerprint, rendered.tokens, &rendered});
  }
  return blocks;
}

absl::Status WriteBody(const Draft& draft, const std::vector<CacheBlock>& blocks, v1::AssembleContextResponse& reply) {
  const Model& model = draft.input.model;
  const Params& params = draft.input.params;
  Prompt prompt{.tools = draft.offer.tools,
                .deferred_tools = draft.offer.deferred,
                .forbids_calls = draft.offer.stand_in,
                .all_tools = !draft.offer.routed && !draft.offer.stand_in && draft.offer.deferred.empty() &&
                             draft.input.agent.built_in().empty(),
                .output_tokens = LimitsOutput(draft) ? draft.budget.output_limit() : 0,
                .schema = draft.output.schema};
  bool exact = model.in_chat() && !model.estimated && prompt.tools.empty() && draft.Schema().empty() &&
               params.hosted_tools.empty();
  prompt.messages.reserve(blocks.size());
  prompt.serialized.reserve(blocks.size());
  for (const CacheBlock& block : absl::MakeSpan(blocks).subspan(1)) {
    prompt.messages.push_back(block.rendered->message.get());
    prompt.serialized.push_back(block.rendered->json);
    exact &= block.rendered->exact;
  }
  reply.set_exact_count(exact);
  if (model.format != v1::FORMAT_UNSPECIFIED) {
    PlaceMarks(blocks, draft.frame().shared(), draft.system.split, params, model, prompt);
    ASSIGN_OR_RETURN(*reply.mutable_request_json(), WriteRequest(prompt, model, params));
    return WriteSummaryRequest(draft, std::move(prompt), reply);
  }
  for (const v1::Message* message : prompt.messages) *reply.add_messages() = *message;
  for (const v1::Tool* tool : prompt.tools) (*reply.add_tools() = *tool).set_name(model.NameOf(tool->name()));
  if (!prompt.schema.is_null()) reply.set_output_schema_json(prompt.schema.Dump());
  return WriteSummaryRequest(draft, std::move(prompt), reply);
}

}  // namespace contextd
