#include "service/engine/proxy/client_body.h"

#include <algorithm>

#include "service/formats/dialects/dialect.h"
#include "service/formats/dialects/gemini_spelling.h"

namespace contextd {
namespace {

bool IsTalk(const std::string& key, v1::Format format) {
  if (format == v1::FORMAT_GEMINI) return key == "contents" || CamelCase(key) == "systemInstruction";
  if (format == v1::FORMAT_OPENAI_RESPONSES) return key == "input" || key == "instructions";
  return key == "messages" || (format == v1::FORMAT_ANTHROPIC && key == "system");
}

bool HasMarker(const Json& json) { return json.key == "cache_control" || std::ranges::any_of(json.items, HasMarker); }

void SplitTools(Json tools, ClientBody& split) {
  Json hosted = Json::Array();
  for (Json& tool : tools.is_array() ? absl::MakeSpan(tools.items) : absl::MakeSpan(&tools, 1)) {
    split.cache_seconds = std::max(split.cache_seconds, LifetimeOf(tool["cache_control"]));
    tool.Remove("cache_control");
    const Json& declarations = Member(tool, "functionDeclarations");
    if (tool["type"].text == "function" || !tool["input_schema"].is_null() || tool["function"].is_object()) {
      split.functions.items.push_back(tool);
      continue;
    }
    std::ranges::copy(declarations.items, std::back_inserter(split.functions.items));
    if (Json rest = Rest(tool, {declarations.key}); !rest.items.empty()) hosted.items.push_back(std::move(rest));
  }
  if (!hosted.items.empty()) split.params.Add("tools", std::move(hosted));
  if (!tools.items.empty()) split.tools = std::move(tools);
}

}  // namespace

bool IsStateful(const Json& body) {
  const auto is_reference = [](const Json& item) {
    return item["type"].text == "item_reference" || (item.items.size() == 1 && item["id"].is_string());
  };
  return !body["previous_response_id"].text.empty() || !body["conversation"].is_null() || body["prompt"].is_object() ||
         body["background"].text == "true" || !Member(body, "cachedContent").is_null() ||
         std::ranges::any_of(body["input"].items, is_reference);
}

ClientBody SplitBody(Json body, v1::Format format) {
  ClientBody split{.has_markers = HasMarker(body)};
  for (Json& member : body.items) {
    if (member.key == "tools") {
      SplitTools(std::move(member), split);
    } else if (member.key != "model") {
      (IsTalk(member.key, format) ? split.talk : split.params).items.push_back(std::move(member));
    }
  }
  return split;
}

bool RemoveThinking(Json& body) {
  size_t removed = 0;
  for (Json& message : body.Ensure("messages").items) {
    if (Json* content = message.Find("content"); content != nullptr)
      removed +=
          std::erase_if(content->items, [](const Json& block) { return block["type"].text.ends_with("thinking"); });
  }
  return removed > 0;
}

std::string UserOf(const Json& body) {
  for (const Json* user : {&body["user"], &body["safety_identifier"], &body["metadata"]["user_id"]}) {
    if (!user->text.empty()) return user->text;
  }
  return "";
}

}  // namespace contextd
