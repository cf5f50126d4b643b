#include "service/assembly/render/body.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "base/status.h"
#include "service/assembly/fold/own_summary.h"
#include "service/formats/edit/edit.h"

namespace contextd {
namespace {

// An automatic profile sends a limit only where the caller asked for one or the provider requires it.
bool LimitsOutput(const Draft& draft) {
  const Agent& agent = draft.input.agent;
  return !agent.settings().automatic() || agent.definition().budget().has_output() || draft.output.reserve ||
         draft.input.model.format == v1::FORMAT_ANTHROPIC;
}

// A client's own markers stay as they are. Claude caches nothing unasked, so a client that has none is given some, but
// not on its first call: they cost more than they save in a conversation that ends at once.
bool PlacesMarks(const Draft& draft, const Assembly& assembly) {
  const AssemblyInput& input = draft.input;
  return input.client == nullptr || (input.model.takes_cache_control() && !input.client->has_markers && assembly.warm &&
                                     assembly.reply.input_tokens() >= input.model.facts->min_cached_tokens());
}

// Nothing if it is the client's own body. The prompt may have one message more than `blocks`, which asks for a summary.
absl::StatusOr<std::optional<PiecedBody>> Write(const Draft& draft, const std::vector<CacheBlock>& blocks,
                                                const Prompt& prompt) {
  const AssemblyInput& input = draft.input;
  const bool for_summary = prompt.messages.size() == blocks.size();
  std::optional<Params> whole;
  if (for_summary) {
    AskForWholeReply(input.model.format, whole.emplace(input.params).json);
    whole->output_limit = 0;
  }
  const Params& params = whole ? *whole : input.params;
  if (input.client == nullptr) {
    ASSIGN_OR_RETURN(PiecedBody body, WriteRequest(prompt, input.model, params));
    return body;
  }
  std::vector<Treatment> treatments(prompt.messages.size());
  for (size_t at = 1; at < blocks.size(); ++at) {
    const RenderedMessage& rendered = *blocks[at].rendered;
    if (rendered.in_place)
      treatments[at - 1] = {input.client->At(rendered.message->sequence()), !rendered.verbatim,
                            rendered.without_reasoning};
  }
  Amendments amendments = AmendmentsOf(draft);
  amendments.reply |= amendments.whole_reply = for_summary;
  return EditRequest(*input.client, prompt, treatments, amendments, input.model, params);
}

}  // namespace

Amendments AmendmentsOf(const Draft& draft) {
  if (!draft.input.amends) return {};
  return {.before = draft.system.before,
          .after = draft.system.after,
          .tools = draft.offer.routed || !draft.offer.deferred.empty() || !draft.input.agent.built_in().empty(),
          .reply = LimitsOutput(draft) || !draft.output.schema.is_null()};
}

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

absl::Status WriteBody(const Draft& draft, const std::vector<CacheBlock>& blocks, Assembly& assembly) {
  v1::AssembleContextResponse& reply = assembly.reply;
  const Model& model = draft.input.model;
  const Params& params = draft.input.params;
  Prompt prompt{.tools = draft.offer.tools,
                .deferred_tools = draft.offer.deferred,
                .forbids_calls = draft.offer.stand_in,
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
  if (model.format == v1::FORMAT_UNSPECIFIED) {
    for (const v1::Message* message : prompt.messages) *reply.add_messages() = *message;
    for (const v1::Tool* tool : prompt.tools) (*reply.add_tools() = *tool).set_name(model.NameOf(tool->name()));
    if (!prompt.schema.is_null()) reply.set_output_schema_json(prompt.schema.Dump());
  } else {
    if (PlacesMarks(draft, assembly))
      PlaceMarks(blocks, draft.frame().shared(), draft.system.split, params, model, prompt);
    ASSIGN_OR_RETURN(assembly.body, Write(draft, blocks, prompt));
  }
  return WriteSummaryRequest(
      draft, std::move(prompt), [&](const Prompt& asking) { return Write(draft, blocks, asking); }, reply);
}

}  // namespace contextd
