#include "service/formats/reasoning.h"

#include <algorithm>

#include "base/erase_if.h"
#include "memory/session/message.h"
#include "service/formats/dialects/dialect.h"

namespace contextd {

bool HasReasoning(const v1::Message& message, const Model& model) {
  return std::ranges::any_of(
      message.parts(), [&](const v1::Part& part) { return part.opaque().reasoning() && model.Reads(part.opaque()); });
}

bool IsReasoningAttached(const v1::Message& reply, const Model& model) {
  if (model.format != v1::FORMAT_OPENAI_RESPONSES) return true;
  bool waiting = false;
  bool lost = false;
  const auto part = [&](const v1::Part& each) {
    lost |= waiting && each.has_text() && IsBlank(each.text());
    waiting = each.opaque().reasoning();
  };
  InOrder(reply, part, [&](const v1::ToolCall&) { waiting = false; });
  return !waiting && !lost;
}

void DropReasoning(bool keep_signatures, const Model& model, v1::Message& reply) {
  // OpenAI knows an item by its id, and then asks for the reasoning that came before it.
  const bool by_id = model.format == v1::FORMAT_OPENAI_RESPONSES;
  const bool reasoned = HasReasoning(reply, model);
  EraseIf(*reply.mutable_parts(),
          [&](const v1::Part& part) { return part.opaque().reasoning() || (by_id && reasoned && part.has_opaque()); });
  for (v1::Part& part : *reply.mutable_parts()) {
    const Json extra = OpaqueIn(v1::FORMAT_OPENAI_RESPONSES, part.extra());
    part.clear_extra();
    KeepExtra(extra, {"phase"}, v1::FORMAT_OPENAI_RESPONSES, part);
  }
  for (v1::ToolCall& call : *reply.mutable_tool_calls()) {
    if (by_id || !keep_signatures) call.clear_extra();
  }
}

void DropForeignExtras(const Model& model, v1::Message& message) {
  for (v1::Part& part : *message.mutable_parts()) {
    if (!model.Reads(part.extra())) part.clear_extra();
  }
  for (v1::ToolCall& call : *message.mutable_tool_calls()) {
    // Many providers speak OpenAI chat, and only Gemini signs its calls there.
    const bool refused = model.format == v1::FORMAT_OPENAI_CHAT && !model.facts->signs_calls();
    if (refused || !model.Reads(call.extra())) call.clear_extra();
  }
}

}  // namespace contextd
