#include "service/assembly/draft.h"

#include "base/fingerprint.h"
#include "base/status.h"
#include "service/assembly/prompt_cache.h"

namespace contextd {

std::string Request::Schema(const Call& call) const {
  const bool native = !output.schema.is_null() && call.model.facts->schema_support() == v1::SCHEMA_SUPPORT_NATIVE;
  return native ? output.schema.Dump() : call.params.schema;
}

std::vector<CacheBlock> Request::Blocks(const Call& call) const {
  const std::string beside_tools = Schema(call) + call.params.hosted_tools;
  const uint64_t tools = beside_tools.empty() ? offer.fingerprint : Fingerprint(beside_tools, offer.fingerprint);
  std::vector<CacheBlock> blocks = {{static_cast<uint32_t>(tools), offer.tokens}};
  blocks.reserve(1 + system.messages.size() + conversation.messages.size());
  for (const std::vector<RenderedMessage>* messages : {&system.messages, &conversation.messages}) {
    for (const RenderedMessage& entry : *messages) blocks.push_back({entry.fingerprint, entry.tokens, &entry});
  }
  return blocks;
}

v1::Budget Request::Usage() const {
  v1::Budget usage;
  usage.set_system(system.tokens);
  usage.set_tools(offer.tokens);
  usage.set_history(conversation.Tokens(v1::SLOT_HISTORY));
  usage.set_retrieved(conversation.Tokens(v1::SLOT_RETRIEVED));
  usage.set_task(conversation.Tokens(v1::SLOT_TASK));
  usage.set_guidance(conversation.Tokens(v1::SLOT_GUIDANCE));
  return usage;
}

absl::Status Request::Write(const Call& call, const std::vector<CacheBlock>& blocks, const storage::Frame& frame,
                            v1::AssembleContextResponse& reply) const {
  const Model& model = call.model;
  Prompt prompt{.tools = offer.tools,
                .forbids_calls = offer.stand_in,
                .output_tokens = std::min(reply.output_reserve(), model.facts->max_output()),
                .schema = output.schema};
  bool exact = model.in_chat() && !model.estimated && offer.tools.empty() && Schema(call).empty() &&
               call.params.hosted_tools.empty();
  prompt.messages.reserve(blocks.size());
  prompt.serialized.reserve(blocks.size());
  for (const CacheBlock& block : absl::MakeSpan(blocks).subspan(1)) {
    prompt.messages.push_back(block.entry->message.get());
    prompt.serialized.push_back(block.entry->json);
    exact &= block.entry->exact;
  }
  reply.set_exact_count(exact);
  if (model.format != v1::FORMAT_UNSPECIFIED) {
    PlaceMarks(blocks, frame.shared(), system.split, call.params, model, prompt);
    ASSIGN_OR_RETURN(*reply.mutable_request_json(), WriteRequest(prompt, model, call.params));
    return absl::OkStatus();
  }
  for (const v1::Message* message : prompt.messages) *reply.add_messages() = *message;
  for (const v1::Tool* tool : prompt.tools) *reply.add_tools() = *tool;
  if (!prompt.schema.is_null()) reply.set_output_schema_json(prompt.schema.Dump());
  return absl::OkStatus();
}

}  // namespace contextd
