#include "service/formats/edit/items.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "memory/session/message.h"
#include "service/formats/dialects/dialect.h"
#include "service/formats/dialects/gemini_spelling.h"
#include "service/formats/dialects/responses_calls.h"

namespace contextd {
namespace {

// By either of Gemini's spellings. Null if there is none.
Json* FindMember(Json& object, absl::string_view name) {
  const Json& member = Member(object, name);
  return member.is_null() ? nullptr : object.Find(member.key);
}

Json& ContentOf(Json& item) { return item.Ensure(item["parts"].is_null() ? "content" : "parts"); }

bool IsResult(const Json& block) {
  return block["type"].text == "tool_result" || !Member(block, "functionResponse").is_null();
}

bool IsCall(const Json& block) { return block["type"].text == "tool_use" || !Member(block, "functionCall").is_null(); }

bool IsThinking(const Json& block) {
  return block["type"].text == "thinking" || block["type"].text == "redacted_thinking";
}

bool IsText(const Json& block) {
  return block.is_string() || (block["text"].is_string() && block["thought"].text != "true");
}

Json TextBlock(absl::string_view text, v1::Format format) {
  if (format == v1::FORMAT_GEMINI) return Strings({{"text", text}});
  return Strings({{"type", format == v1::FORMAT_OPENAI_RESPONSES ? "input_text" : "text"}, {"text", text}});
}

std::vector<Json>& BlocksOf(Json& content, v1::Format format) {
  if (content.is_array()) return content.items;
  Json blocks = content.text.empty() ? Json::Array() : ArrayOfOne(TextBlock(content.text, format));
  blocks.key = content.key;
  return (content = std::move(blocks)).items;
}

// The first text takes all of it, and the marker of any block that goes.
void SetText(const std::string& text, bool keeps_attachments, v1::Format format, Json& content) {
  if (!content.is_array()) {
    content.type = Json::Type::kString;
    content.text = text;
    return;
  }
  std::vector<Json>& blocks = content.items;
  auto first = std::ranges::find_if(blocks, IsText);
  if (first == blocks.end()) first = blocks.insert(std::ranges::find_if_not(blocks, IsThinking), TextBlock("", format));
  (first->is_string() ? *first : first->Ensure("text")).text = text;
  for (Json& block : blocks) {
    if (&block == &*first || IsCall(block) || IsThinking(block) || (keeps_attachments && !IsText(block))) continue;
    const Json* marker = FindMarker(block);
    if (marker != nullptr && first->is_object() && FindMarker(*first) == nullptr) first->items.push_back(*marker);
    block = {};
  }
  std::erase_if(blocks, [](const Json& block) { return block.is_null(); });
}

// Replaces those members of `onto` that `from` has too.
void Overlay(const Json& from, Json& onto) {
  for (const Json& member : from.items) {
    if (!onto[member.key].is_null()) onto.Set(member.key, member);
  }
}

void SetResult(const v1::Message& now, bool keeps_attachments, v1::Format format, Json& item) {
  const std::string text = TextOf(now);
  if (format == v1::FORMAT_OPENAI_CHAT) return SetText(text, keeps_attachments, format, item.Ensure("content"));
  if (format == v1::FORMAT_OPENAI_RESPONSES) {
    if (HoldsContent(item["type"].text)) return SetText(text, keeps_attachments, format, item.Ensure("output"));
    return Overlay(Wrapped("output", WriteResultItem(now, {})["output"]), item);
  }
  Json& block = *std::ranges::find_if(ContentOf(item).items, IsResult);
  if (format == v1::FORMAT_ANTHROPIC) return SetText(text, keeps_attachments, format, block.Ensure("content"));
  Json& function = *FindMember(block, "functionResponse");
  function.Set("response", Gemini().Write(now).front()["parts"].items.front()["functionResponse"]["response"]);
  if (!keeps_attachments) function.Remove("parts");
}

// What has the arguments of each call, in order.
std::vector<Json*> CallsIn(std::vector<Json>& items, v1::Format format) {
  std::vector<Json*> calls;
  for (Json& item : items) {
    if (format == v1::FORMAT_OPENAI_RESPONSES) {
      if (IsCallItem(item)) calls.push_back(&item);
    } else if (format != v1::FORMAT_OPENAI_CHAT) {
      for (Json& block : ContentOf(item).items) {
        if (IsCall(block)) calls.push_back(format == v1::FORMAT_GEMINI ? FindMember(block, "functionCall") : &block);
      }
    } else if (item["tool_calls"].items.empty()) {
      calls.push_back(item.Find("function_call"));
    } else {
      for (Json& call : item.Find("tool_calls")->items)
        calls.push_back(call.Find(call[call["type"].text].is_object() ? call["type"].text : "function"));
    }
  }
  return calls;
}

void SetArguments(const v1::ToolCall& call, v1::Format format, Json& holder) {
  const Json arguments = ArgumentsObject(call.arguments_json());
  if (format == v1::FORMAT_ANTHROPIC || format == v1::FORMAT_GEMINI) {
    holder.Set(format == v1::FORMAT_GEMINI ? "args" : "input", arguments);
  } else if (call.type().empty() || call.type() == "function_call") {
    holder.Set("arguments", holder["arguments"].is_object() ? arguments : Json::String(call.arguments_json()));
  } else {
    Overlay(format == v1::FORMAT_OPENAI_CHAT ? arguments : WriteCallItem(call), holder);
  }
}

bool HasAttachments(const v1::Message& message) {
  return std::ranges::any_of(message.parts(), [](const v1::Part& part) {
    return part.has_image() || (part.has_opaque() && !part.opaque().reasoning());
  });
}

}  // namespace

void ChangeMessage(const v1::Message& was, const v1::Message& now, v1::Format format, std::vector<Json>& items) {
  for (int i = 0; i < std::min(was.tool_calls_size(), now.tool_calls_size()); ++i) {
    v1::ToolCall call = was.tool_calls(i);
    if (call.arguments_json() == now.tool_calls(i).arguments_json()) continue;
    call.set_arguments_json(now.tool_calls(i).arguments_json());
    SetArguments(call, format, *CallsIn(items, format).at(i));
  }
  const bool keeps_attachments = HasAttachments(now) || !HasAttachments(was);
  if (keeps_attachments && TextOf(was) == TextOf(now)) return;
  if (was.role() == v1::ROLE_TOOL) return SetResult(now, keeps_attachments, format, items.front());
  bool said = false;
  for (Json& item : items) {
    if (RoleOfItem(item).empty()) continue;
    if (std::exchange(said, true)) {
      item = {};
    } else {
      SetText(TextOf(now), keeps_attachments, format, ContentOf(item));
    }
  }
  std::erase_if(items, [](const Json& item) { return item.is_null(); });
}

bool RemoveReasoning(Json& item) {
  size_t removed = std::erase_if(item.items, [](const Json& member) {
    return member.key == "reasoning_details" || member.key == "thinking_blocks";
  });
  Json* content = item.Find("content");
  const size_t blocks = content != nullptr ? std::erase_if(content->items, IsThinking) : 0;
  if (item["type"].text == "reasoning" || (blocks > 0 && content->items.empty() && item["tool_calls"].items.empty())) {
    item = {};
    ++removed;
  }
  return removed + blocks > 0;
}

Json ShareOf(const Json& item, size_t position) {
  Json share = item;
  std::vector<Json>& blocks = ContentOf(share).items;
  const auto others = std::stable_partition(blocks.begin(), blocks.end(), IsResult);
  const auto at = blocks.begin() + static_cast<ptrdiff_t>(position);
  blocks = std::vector<Json>(at, at < others ? at + 1 : blocks.end());
  return share;
}

absl::string_view RoleOfItem(const Json& item) {
  return item["role"].text.empty() && item["parts"].is_array() ? "user" : absl::string_view(item["role"].text);
}

void JoinItems(Json from, Side side, v1::Format format, Json& into) {
  Json& added = ContentOf(from);
  Json& content = ContentOf(into);
  if (format == v1::FORMAT_OPENAI_CHAT && content.is_string() && FindMarker(added) == nullptr) {
    const auto said = [](const Json& block) { return block.is_string() ? block.text : block["text"].text; };
    if (added.values().size() == 1 && IsText(added.values().front())) {
      const std::string text = said(added.values().front());
      content.text =
          side == Side::kFront ? absl::StrCat(text, "\n\n", content.text) : absl::StrCat(content.text, "\n\n", text);
      return;
    }
  }
  std::vector<Json>& blocks = BlocksOf(content, format);
  std::vector<Json>& more = BlocksOf(added, format);
  blocks.insert(side == Side::kFront ? blocks.begin() : blocks.end(), std::make_move_iterator(more.begin()),
                std::make_move_iterator(more.end()));
}

void JoinShares(Json from, v1::Format format, Json& into) {
  JoinItems(std::move(from), Side::kBack, format, into);
  // A block that was added has no place in the client's bytes.
  std::ranges::stable_sort(ContentOf(into).items, {},
                           [](const Json& block) { return std::pair(block.begin == 0, block.begin); });
}

const Json* FindMarker(const Json& json) {
  for (const Json& inner : json.items) {
    if (IsCacheMarker(inner) && inner.is_object()) return &inner;
    // What the model or a schema names is no marker.
    if (inner.key == "input" && inner.is_object()) continue;
    if (const Json* marker = inner.key == "properties" ? nullptr : FindMarker(inner)) return marker;
  }
  return nullptr;
}

void PutMarker(const Json& marker, v1::Format format, Json& item) {
  if (item["content"].text.empty() && item["content"].items.empty()) return;
  std::vector<Json>& blocks = BlocksOf(ContentOf(item), format);
  const auto last = std::find_if(blocks.rbegin(), blocks.rend(), TakesMarker);
  if (last != blocks.rend() && FindMarker(*last) == nullptr) last->items.push_back(marker);
}

}  // namespace contextd
