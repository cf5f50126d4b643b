#include "service/formats/openai_chat.h"

#include <algorithm>
#include <limits>

#include "retrieval/base/status.h"
#include "service/formats/schema.h"

namespace contextd {
namespace {

constexpr auto kRoleNames = std::to_array<absl::string_view>({"", "system", "user", "assistant", "tool"});

// A member that is a string if it is there at all.
absl::StatusOr<std::string> OptionalText(const Json& object, absl::string_view name, absl::string_view path = {}) {
  const Json& value = object[name];
  if (!value.is_null() && !value.is_string()) return Invalid(path, ".", name, ": must be a string");
  return value.text;
}

absl::Status ReadPart(const Json& json, const std::string& path, v1::Part& part) {
  const std::string& type = json["type"].text;
  if (json.is_string()) {
    part.set_text(json.text);
  } else if (type == "text" || type == "refusal") {
    if (!json[type].is_string()) return Invalid(path, ".", type, ": must be a string");
    part.set_text(json[type].text);
  } else if (type == "image_url") {
    const Json& image = json["image_url"];
    const Json& url = image.is_object() ? image["url"] : image;
    if (!url.is_string()) return Invalid(path, ".image_url.url: must be a string");
    part.mutable_image()->set_url(url.text);
    part.mutable_image()->set_detail(image["detail"].text);
  } else if (!type.empty() && json[type].is_object()) {  // As "file", "input_audio" and compatible servers' own.
    part.mutable_opaque()->set_format(v1::FORMAT_OPENAI_CHAT);
    part.mutable_opaque()->set_json(json.Dump());
  } else {
    return Invalid(path, ": not an OpenAI chat content part; its type must be text, image_url, input_audio or file");
  }
  return absl::OkStatus();
}

absl::Status ReadContent(const Json& content, v1::Message& message) {
  if (content.is_string()) {
    message.add_parts()->set_text(content.text);
  } else if (!content.is_array() && !content.is_null()) {
    return Invalid(".content: must be a string, an array of parts or null");
  }
  for (size_t i = 0; i < content.items.size(); ++i) {
    RETURN_IF_ERROR(ReadPart(content.items[i], absl::StrCat(".content[", i, "]"), *message.add_parts()));
  }
  return absl::OkStatus();
}

absl::Status ReadCalls(const Json& calls, v1::Message& message) {
  if (!calls.is_array() && !calls.is_null()) return Invalid(".tool_calls: must be an array");
  for (const Json& json : calls.items) {
    const std::string path = absl::StrCat(".tool_calls[", message.tool_calls_size(), "]");
    const Json& function = json["function"];
    if (!function.is_object()) return Invalid(path, ".function: must be an object; only function tools are supported");
    v1::ToolCall& call = *message.add_tool_calls();
    ASSIGN_OR_RETURN(*call.mutable_id(), OptionalText(json, "id", path));
    ASSIGN_OR_RETURN(*call.mutable_name(), OptionalText(function, "name", path + ".function"));
    const Json& arguments = function["arguments"];  // Some compatible servers give the object itself.
    call.set_arguments_json(arguments.is_string() || arguments.is_null() ? arguments.text : arguments.Dump());
  }
  return absl::OkStatus();
}

Json Typed(absl::string_view type, Json value) {
  Json json = Json::Object();
  json.Add("type", Json::String(type)).Add(type, std::move(value));
  return json;
}

Json WriteContent(const v1::Message& message) {
  Json parts = Json::Array();
  for (const v1::Part& part : message.parts()) {
    if (part.has_text()) parts.items.push_back(Typed("text", Json::String(part.text())));
    if (part.has_opaque()) parts.items.push_back(Json::Parse(part.opaque().json()).value_or(Json{}));
    if (!part.has_image()) continue;
    Json image = Json::Object();
    image.Add("url", Json::String(part.image().url()));
    if (!part.image().detail().empty()) image.Add("detail", Json::String(part.image().detail()));
    parts.items.push_back(Typed("image_url", std::move(image)));
  }
  if (parts.items.empty()) return message.role() == v1::ROLE_ASSISTANT ? Json{} : Json::String("");
  if (parts.items.size() == 1 && parts.items[0]["type"].text == "text") return std::move(parts.items[0].items.back());
  return parts;
}

Json WriteTool(const v1::Tool& tool) {
  Json function = Json::Object();
  function.Add("name", Json::String(tool.name()));
  if (!tool.description().empty()) function.Add("description", Json::String(tool.description()));
  if (!tool.parameters_json().empty()) function.Add("parameters", Json::Raw(tool.parameters_json()));
  if (tool.has_strict()) function.Add("strict", Json::Raw(tool.strict() ? "true" : "false"));
  return Typed("function", std::move(function));
}

Json ResponseFormat(const Json& schema, const Model& model) {
  if (model.facts->schema_support() == v1::SCHEMA_SUPPORT_JSON_MODE) return Json::Raw(R"({"type":"json_object"})");
  Json format = Json::Object();
  format.Add("name", Json::String("reply")).Add("schema", schema).Add("strict", Json::Bool(IsStrict(schema)));
  return Typed("json_schema", std::move(format));
}

}  // namespace

absl::Status CheckFormat(v1::Format format, absl::string_view field) {
  if (format == v1::FORMAT_UNSPECIFIED || format == v1::FORMAT_OPENAI_CHAT) return absl::OkStatus();
  if (!v1::Format_IsValid(format)) return Invalid(field, ": ", format, " is not a format");
  return absl::UnimplementedError(absl::StrCat(field, ": ", v1::Format_Name(format),
                                               " is not served yet; use FORMAT_OPENAI_CHAT or typed messages"));
}

absl::StatusOr<v1::Message> ReadChatMessage(const Json& json) {
  if (!json.is_object()) return Invalid(": must be an object with a role and content");
  const std::string& role = json["role"].text;
  if (role == "function" || !json["function_call"].is_null()) {
    return Invalid(role == "function" ? ".role" : ".function_call",
                   ": the old function calling is not supported; use tool_calls and the tool role");
  }
  const auto* known = std::find(kRoleNames.begin() + 1, kRoleNames.end(), role == "developer" ? "system" : role);
  if (known == kRoleNames.end()) return Invalid(".role: must be system, developer, user, assistant or tool");

  v1::Message message;
  message.set_role(static_cast<v1::Role>(known - kRoleNames.begin()));
  ASSIGN_OR_RETURN(*message.mutable_name(), OptionalText(json, "name"));
  ASSIGN_OR_RETURN(*message.mutable_tool_call_id(), OptionalText(json, "tool_call_id"));
  ASSIGN_OR_RETURN(const std::string reasoning, OptionalText(json, "reasoning_content"));
  if (!reasoning.empty()) message.add_parts()->set_reasoning(reasoning);
  RETURN_IF_ERROR(ReadContent(json["content"], message));
  for (const std::string& said : {json["refusal"].text, json["audio"]["transcript"].text}) {
    if (!said.empty()) message.add_parts()->set_text(said);
  }
  RETURN_IF_ERROR(ReadCalls(json["tool_calls"], message));
  return message;
}

Json WriteChatMessage(const v1::Message& message) {
  Json json = Json::Object();
  json.Add("role", Json::String(kRoleNames.at(message.role())));
  if (message.role() == v1::ROLE_TOOL) {
    json.Add("tool_call_id", Json::String(message.tool_call_id()));
  } else if (!message.name().empty()) {
    json.Add("name", Json::String(message.name()));
  }
  json.Add("content", WriteContent(message));
  if (const auto part = std::ranges::find_if(message.parts(), &v1::Part::has_reasoning);
      part != message.parts().end()) {
    json.Add("reasoning_content", Json::String(part->reasoning()));
  }
  Json calls = Json::Array();
  for (const v1::ToolCall& call : message.tool_calls()) {
    Json function = Json::Object();
    function.Add("name", Json::String(call.name())).Add("arguments", Json::String(call.arguments_json()));
    Json& written = calls.items.emplace_back(Json::Object());
    written.Add("id", Json::String(call.id()))
        .Add("type", Json::String("function"))
        .Add("function", std::move(function));
  }
  if (!calls.items.empty()) json.Add("tool_calls", std::move(calls));
  return json;
}

absl::StatusOr<v1::Usage> ReadChatUsage(const Json& json) {
  const auto tokens = [](const Json& value) {
    return static_cast<int32_t>(
        std::clamp<int64_t>(value.AsInteger().value_or(0), -1, std::numeric_limits<int32_t>::max()));
  };
  if (!json["prompt_tokens"].AsInteger()) return Invalid("expected an OpenAI chat usage object, with prompt_tokens");
  v1::Usage usage;
  usage.set_input_tokens(tokens(json["prompt_tokens"]));
  usage.set_output_tokens(tokens(json["completion_tokens"]));
  usage.set_cached_input_tokens(
      std::max(tokens(json["prompt_tokens_details"]["cached_tokens"]), tokens(json["prompt_cache_hit_tokens"])));
  return usage;
}

std::string WriteChatRequest(const Prompt& prompt, const Model& model, const Json& params) {
  Json body = Json::Object();
  body.Add("model", Json::String(model.name));
  Json tools = Json::Array();
  for (const v1::Tool* tool : prompt.tools) tools.items.push_back(WriteTool(*tool));
  if (!tools.items.empty()) body.Add("tools", std::move(tools));
  Json messages = Json::Array();
  for (const v1::Message* message : prompt.messages) messages.items.push_back(WriteChatMessage(*message));
  body.Add("messages", std::move(messages));
  if (prompt.output_tokens > 0 && params["max_tokens"].is_null() && params["max_completion_tokens"].is_null()) {
    body.Add(model.facts->output_field(), Json::Number(prompt.output_tokens));
  }
  if (!prompt.schema.is_null() && model.facts->schema_support() != v1::SCHEMA_SUPPORT_NONE)
    body.Add("response_format", ResponseFormat(prompt.schema, model));
  for (const Json& param : params.items) {
    const bool needs_tools = param.key == "tool_choice" || param.key == "parallel_tool_calls";
    if (!needs_tools || !prompt.tools.empty()) body.items.push_back(param);
  }
  return body.Dump();
}

}  // namespace contextd
