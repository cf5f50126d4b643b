#include "service/formats/blocks.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "memory/session/message.h"
#include "service/formats/dialects/responses_calls.h"

namespace contextd {
namespace {

Json Parsed(const v1::OpaquePart& part) {
  return part.json().empty() ? Json{} : Json::Parse(part.json()).value_or(Json{});
}

// The provider's own call whose code made this one.
std::string CallerOf(const v1::ToolCall& call) {
  const Json extra = Parsed(call.extra());
  return extra["caller"]["tool_id"].text + extra["caller"]["caller_id"].text;
}

// Empty for a function's.
std::string KindOf(const v1::Message& result) {
  return OpaqueIn(v1::FORMAT_OPENAI_RESPONSES, result.extra())["type"].text +
         OpaqueIn(v1::FORMAT_OPENAI_CHAT, result.extra())["role"].text;
}

// The kinds whose results are plain text, so that any result can be given their kind.
bool TakesAnyText(const v1::ToolCall& call) {
  return call.type() == "custom_tool_call" || call.type() == "apply_patch_call" || call.type() == "function_call";
}

// Attachments, and notes that concern only their own turn. Gemini's parts go by their member's name.
constexpr auto kSpoken = std::to_array<absl::string_view>({"image",
                                                           "document",
                                                           "file",
                                                           "audio",
                                                           "video",
                                                           "input_image",
                                                           "input_file",
                                                           "input_audio",
                                                           "input_video",
                                                           "audio_url",
                                                           "video_url",
                                                           "document_url",
                                                           "search_result",
                                                           "reference",
                                                           "item_reference",
                                                           "program",
                                                           "program_output",
                                                           "fallback",
                                                           "current_time_reminder",
                                                           "inlineData",
                                                           "fileData",
                                                           "executableCode",
                                                           "codeExecutionResult",
                                                           "toolCall",
                                                           "toolResponse"});
// How the kinds end that are the work of a provider's own tool.
constexpr auto kWork = std::to_array<absl::string_view>({"_call", "_call_output", "_tool_use", "_tool_result"});

bool IsSpoken(const v1::Part& part) {
  if (!part.has_opaque() || part.opaque().reasoning()) return true;
  const Json block = Parsed(part.opaque());
  const auto is_known = [](const std::string& kind) {
    const auto ends_it = [&](absl::string_view ending) { return absl::EndsWith(kind, ending); };
    return std::ranges::count(kSpoken, kind) > 0 ||
           (std::ranges::any_of(kWork, ends_it) && !kind.starts_with("tool_search"));
  };
  if (!block["type"].is_null()) return is_known(block["type"].text);
  return IsReference(part.opaque()) || std::ranges::any_of(block.items, is_known, &Json::key);
}

}  // namespace

bool IsConversation(const v1::Message& message) {
  // A search for tools loads them.
  const auto loads_tools = [](const v1::ToolCall& call) { return call.type() == "tool_search_call"; };
  return message.role() != v1::ROLE_SYSTEM && std::ranges::all_of(message.parts(), IsSpoken) &&
         std::ranges::none_of(message.tool_calls(), loads_tools) && KindOf(message) != "tool_search_output";
}

bool HoldsCompaction(const v1::Message& message) {
  return std::ranges::any_of(message.parts(), [](const v1::Part& part) {
    if (!absl::StrContains(part.opaque().json(), R"("type":"compaction")")) return false;
    const Json block = Parsed(part.opaque());
    // One that failed has no content.
    return block["type"].text == "compaction" && !(block["content"].is_null() && block["encrypted_content"].is_null());
  });
}

bool IsMedia(const Json& block) {
  const std::string& key = block.key;
  if (block["type"].text == "text") return false;
  if (block.is_string()) {
    return key == "data" || key == "file_data" || key == "file_id" || key == "fileUri" || key == "url" ||
           key.ends_with("_url");
  }
  return std::ranges::any_of(block.items, [](const Json& inner) { return IsMedia(inner); });
}

bool IsMedia(const v1::OpaquePart& part) { return IsMedia(Parsed(part)); }

bool BelongsInResult(const v1::OpaquePart& part) { return Parsed(part)["type"].text == "tool_reference"; }

bool IsReference(const v1::OpaquePart& part) {
  const Json item = OpaqueIn(v1::FORMAT_OPENAI_RESPONSES, part);
  return item["type"].text == "item_reference" || (item["type"].is_null() && item["id"].is_string());
}

bool LeansOnEarlier(const v1::Message& reply) {
  absl::flat_hash_set<std::string> begun = {""};
  for (const v1::Part& part : reply.parts()) {
    if (!part.has_opaque() || part.opaque().reasoning()) continue;
    const Json block = Parsed(part.opaque());
    if (!block["type"].text.ends_with("_output")) begun.insert({block["id"].text, block["call_id"].text});
    for (const char* key : {"tool_use_id", "call_id", "approval_request_id"}) {
      if (!begun.contains(block[key].text)) return true;
    }
  }
  return std::ranges::any_of(reply.tool_calls(),
                             [&](const v1::ToolCall& call) { return !begun.contains(CallerOf(call)); });
}

bool SpansReplies(const v1::Message& reply) {
  return reply.unfinished() || LeansOnEarlier(reply) ||
         std::ranges::any_of(reply.tool_calls(), [](const v1::ToolCall& call) { return !CallerOf(call).empty(); });
}

bool CanPrefill(const v1::Message& reply, const Model& model, const Params& params) {
  const std::string text = TextOf(reply);
  if (reply.role() != v1::ROLE_ASSISTANT || reply.interrupted() || !reply.tool_calls().empty() || IsBlank(text))
    return false;
  return params.continues_last || (model.facts->takes_prefill() && model.takes_cache_control() && !params.thinks &&
                                   !absl::ascii_isspace(text.back()));
}

bool IsContinued(const v1::Message& reply, const Model& model, const Params& params) {
  const auto is_block = [&](const v1::Part& part) {
    return part.has_opaque() && !part.opaque().reasoning() && model.Reads(part.opaque());
  };
  if (reply.interrupted()) return false;
  if (model.format == v1::FORMAT_OPENAI_RESPONSES) return !reply.parts().empty() && is_block(*reply.parts().rbegin());
  if ((reply.unfinished() || params.continues_last) && CanPrefill(reply, model, params)) return true;
  const bool flagged = model.in_chat() && reply.extra().format() == v1::FORMAT_OPENAI_CHAT;
  return reply.unfinished() && (flagged || std::ranges::any_of(reply.parts(), is_block));
}

bool StaysInKind(const v1::ToolCall& call, const v1::Message& result, const Model& model) {
  if (!model.Reads(call.extra())) return false;
  // In chat every kind is answered alike, and a local shell or a search may be answered as a function is.
  return call.extra().format() == v1::FORMAT_OPENAI_CHAT || call.type() == "local_shell_call" ||
         call.type() == "tool_search_call" || TakesAnyText(call) ||
         (result.extra().format() == call.extra().format() && !KindOf(result).empty());
}

void MatchKind(const v1::ToolCall* call, v1::Message& result) {
  const bool has_kind = !KindOf(result).empty();
  if (has_kind && (call == nullptr || call->extra().format() != result.extra().format())) result.clear_extra();
  if (call == nullptr || !TakesAnyText(*call) || !KindOf(result).empty()) return;
  Json kind = Strings({{"type", call->type() + "_output"}, {"call_id", result.tool_call_id()}});
  if (call->type() == "apply_patch_call") kind.Add("status", Json::String(result.is_error() ? "failed" : "completed"));
  SetOpaque(call->type() == "function_call" ? Strings({{"role", "function"}}) : kind, call->extra().format(),
            *result.mutable_extra());
}

bool IsRigid(const v1::Message& result) {
  const Json extra = OpaqueIn(v1::FORMAT_OPENAI_RESPONSES, result.extra());
  return !HoldsContent(extra["type"].text) && !extra["output"].is_array();
}

}  // namespace contextd
