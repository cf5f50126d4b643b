#include "service/formats/reasoning.h"

#include <algorithm>

#include "base/erase_if.h"
#include "memory/session/message.h"
#include "service/formats/dialects/dialect.h"

namespace contextd {
namespace {

bool TakesReasoningFields(const Model& model) {
  return model.routed || (model.facts->maker() != v1::MAKER_OPENAI && model.facts->maker() != v1::MAKER_MISTRAL);
}

// An item of a tool that OpenAI ran itself.
bool IsHostedWork(const v1::OpaquePart& part) {
  const Json item = OpaqueIn(v1::FORMAT_OPENAI_RESPONSES, part);
  const std::string& type = item["type"].text;
  return type.ends_with("_call") || type.ends_with("_output") || type == "program";
}

}  // namespace

bool HasReasoning(const v1::Message& message, const Model& model) {
  return std::ranges::any_of(message.parts(),
                             [&](const v1::Part& part) { return TakesReasoning(part.opaque(), model); });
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

bool CanDropReasoning(const v1::Message& reply) {
  return std::ranges::none_of(reply.tool_calls(), [](const v1::ToolCall& call) {
    return call.type() == "computer_call" || call.type() == "local_shell_call" || call.type() == "mcp_approval_request";
  });
}

void DropReasoning(bool keep_signatures, const Model& model, v1::Message& reply) {
  // OpenAI knows an item by its id, and then asks for the reasoning that came before it.
  const bool by_id = model.format == v1::FORMAT_OPENAI_RESPONSES;
  const bool reasoned = HasReasoning(reply, model);
  EraseIf(*reply.mutable_parts(), [&](const v1::Part& part) {
    return part.opaque().reasoning() || (by_id && reasoned && IsHostedWork(part.opaque()));
  });
  // Citations count documents, some of which a fold may have taken.
  for (v1::Part& part : *reply.mutable_parts())
    RemoveExtra({"id", "status", "annotations", "citations", "thoughtSignature"}, part);
  for (v1::ToolCall& call : *reply.mutable_tool_calls()) {
    if (by_id && CanDropReasoning(reply)) RemoveExtra({"id", call.type().empty() ? "status" : ""}, call);
    if (!by_id && !keep_signatures && call.type().empty()) RemoveExtra({"thoughtSignature", "extra_content"}, call);
  }
}

void AddPlainReasoning(const v1::Message& source, const Model& model, v1::Message& reply) {
  // Such a model needs the field even when it is empty.
  const bool needed = model.facts->sends_reasoning() && model.in_chat();
  if (!needed && (model.format != v1::FORMAT_OPENAI_CHAT || !TakesReasoningFields(model))) return;
  v1::Part joined;
  joined.set_reasoning("");
  for (const v1::Part& part : source.parts()) {
    if (!part.has_reasoning()) continue;
    *joined.mutable_reasoning() += part.reasoning();
    if (part.has_extra()) *joined.mutable_extra() = part.extra();
  }
  if (needed && !model.routed && joined.has_extra())
    KeepExtra(Strings({{"reasoning_content", ""}, {"reasoning", ""}}), v1::FORMAT_OPENAI_CHAT, joined);
  if (needed || !joined.reasoning().empty()) *reply.add_parts() = std::move(joined);
}

bool TakesReasoning(const v1::OpaquePart& part, const Model& model) {
  if (!part.reasoning() || !model.Reads(part)) return false;
  if (model.format != v1::FORMAT_OPENAI_CHAT) return true;
  if (OpaqueIn(model.format, part)["type"].is_null()) return TakesReasoningFields(model);
  return model.routed || !model.known || model.facts->maker() == v1::MAKER_MISTRAL ||
         model.facts->maker() == v1::MAKER_ANTHROPIC;
}

void DropForeignExtras(const Model& model, v1::Message& message) {
  if (!model.Reads(message.extra())) message.clear_extra();
  for (v1::Part& part : *message.mutable_parts()) {
    if (!model.Reads(part.extra())) part.clear_extra();
  }
  // Many providers speak OpenAI chat, and only Gemini signs its calls there.
  const bool refuses_signature =
      model.format == v1::FORMAT_OPENAI_CHAT && model.known && !model.routed && !model.facts->signs_calls();
  for (v1::ToolCall& call : *message.mutable_tool_calls()) {
    if (!model.Reads(call.extra())) call.clear_extra();
    if (refuses_signature && call.type().empty()) RemoveExtra({"extra_content"}, call);
  }
}

}  // namespace contextd
