#include "service/cli/logs/conversation.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "memory/session/message.h"
#include "service/formats/tools.h"

namespace contextd {
namespace {

const Json& MessagesIn(const Json& json) {
  for (const char* name : {"messages", "contents", "conversations", "conversation", "input"}) {
    if (json[name].is_array()) return json[name];
  }
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): every caller passes a value that it keeps.
  return json;
}

bool HasBlock(const Json& message, absl::FunctionRef<bool(const std::string&)> is_type) {
  return std::ranges::any_of(message["content"].items, [&](const Json& block) { return is_type(block["type"].text); });
}

v1::Format FormatOf(const Json& json) {
  const auto any = [&](auto matches) { return std::ranges::any_of(MessagesIn(json).items, matches); };
  const auto is_item = [](const Json& item) {
    return (item["role"].is_null() && item["type"].is_string()) ||
           HasBlock(item, [](const std::string& type) { return type == "input_text" || type == "output_text"; });
  };
  const auto has_blocks = [](const Json& message) {
    return HasBlock(message, [](const std::string& type) {
      return type == "tool_use" || type == "tool_result" || type == "image" || absl::EndsWith(type, "thinking");
    });
  };
  if (any([](const Json& content) { return !content["parts"].is_null(); })) return v1::FORMAT_GEMINI;
  if (!json["input"].is_null() || any(is_item)) return v1::FORMAT_OPENAI_RESPONSES;
  const auto has_schema = [](const Json& tool) { return !tool["input_schema"].is_null(); };
  const bool anthropic =
      !json["system"].is_null() || any(has_blocks) || std::ranges::any_of(json["tools"].items, has_schema);
  return anthropic ? v1::FORMAT_ANTHROPIC : v1::FORMAT_OPENAI_CHAT;
}

// The provider's own tools, such as web search, are no part of an agent.
std::string ToolsOf(const Json& given) {
  Json tools = given.is_string() ? Json::Parse(given.text).value_or(Json{}) : given;
  std::erase_if(tools.items, [](const Json& tool) {
    return tool["function"].is_null() && tool["name"].is_null() && !ReadTools("[" + tool.Dump() + "]").ok();
  });
  return tools.items.empty() ? "" : tools.Dump();
}

// Its calls have no ids, and each result answers the oldest call that has none yet.
absl::Status ReadShareGpt(const Json& json, Transcript& transcript) {
  if (!IsBlank(json["system"].text)) transcript.messages.push_back(TextMessage(v1::ROLE_SYSTEM, json["system"].text));
  int calls = 0;
  int results = 0;
  size_t index = 0;
  for (const Json& turn : MessagesIn(json).items) {
    const std::string& from = turn["from"].text;
    if (!turn["value"].is_string()) return Invalid("conversations[", index, "].value: must be a string");
    v1::Message& message = transcript.messages.emplace_back(TextMessage(v1::ROLE_ASSISTANT, turn["value"].text));
    if (from == "human" || from == "user" || from == "system") {
      message.set_role(from == "system" ? v1::ROLE_SYSTEM : v1::ROLE_USER);
    } else if (from == "observation" || from == "tool" || from == "function_response") {
      message.set_role(results < calls ? v1::ROLE_TOOL : v1::ROLE_USER);
      if (results == calls) message.set_author(v1::AUTHOR_HARNESS);
      if (results < calls) message.set_tool_call_id(absl::StrCat("call_", ++results));
    } else if (from == "function_call") {
      const Json value = Json::Parse(turn["value"].text).value_or(Json{});
      results = calls;
      for (const Json& made : value.is_array() ? absl::MakeConstSpan(value.items) : absl::MakeConstSpan(&value, 1)) {
        if (!made["name"].is_string()) continue;
        message.clear_parts();
        v1::ToolCall& call = *message.add_tool_calls();
        call.set_id(absl::StrCat("call_", ++calls));
        call.set_name(made["name"].text);
        call.set_arguments_json(made["arguments"].is_object() ? made["arguments"].Dump() : made["arguments"].text);
      }
    } else if (from.empty()) {
      return Invalid("conversations[", index, "].from: is required");
    }
    ++index;
  }
  return absl::OkStatus();
}

absl::Status ReadBody(Json json, Transcript& transcript) {
  transcript.format = FormatOf(json);
  const std::string name = json.is_array() ? "messages" : MessagesIn(json).key;
  if (name == "conversations" || name == "conversation") json = Json(MessagesIn(json));
  const absl::Status status = transcript.Add(json, transcript.format);
  return status.ok() ? status : Invalid(name, status.message());
}

}  // namespace

bool IsMessageOfConversation(const Json& json) {
  return !json["role"].is_null() || !json["from"].is_null() || !json["parts"].is_null() || !json["call_id"].is_null() ||
         (json["type"].text == "reasoning" && json["summary"].is_array());
}

bool IsConversation(const Json& json) {
  if (json["input"].is_string() && json["model"].is_string()) return true;
  return MessagesIn(json).is_array() && std::ranges::any_of(MessagesIn(json).items, IsMessageOfConversation);
}

absl::StatusOr<Transcript> ReadConversation(const Json& json) {
  Transcript transcript{.tools_json = ToolsOf(json["tools"]), .model = json["model"].text};
  const bool share_gpt =
      std::ranges::any_of(MessagesIn(json).items, [](const Json& turn) { return turn["from"].is_string(); });
  RETURN_IF_ERROR(share_gpt ? ReadShareGpt(json, transcript) : ReadBody(json, transcript));
  const Json& strings = json["must_survive"];
  if (!strings.is_null() && !strings.is_array()) return Invalid("must_survive: must be an array of strings");
  for (const Json& string : strings.items) {
    if (string.text.empty()) return Invalid("must_survive: ", string.Dump(), " is not a string with something in it");
    transcript.must_survive.push_back(string.text);
  }
  return transcript;
}

}  // namespace contextd
