// OpenAI's Chat Completions format, which DeepSeek, Qwen and most local servers speak too.

#include <algorithm>

#include "service/formats/dialects/dialect.h"
#include "service/formats/schema.h"

namespace contextd {
namespace {

constexpr v1::Format kFormat = v1::FORMAT_OPENAI_CHAT;

absl::Status ReadPart(const Json& json, const std::string& path, v1::Part& part) {
  const std::string& type = json["type"].text;
  if (json.is_string()) {
    part.set_text(json.text);
  } else if (type == "text" || type == "refusal") {
    ASSIGN_OR_RETURN(*part.mutable_text(), RequiredText(json, type, path));
  } else if (type == "image_url") {
    const Json& image = json["image_url"];
    const Json& url = image.is_object() ? image["url"] : image;
    if (!url.is_string()) return Invalid(path, ".image_url.url: must be a string");
    part.mutable_image()->set_url(url.text);
    part.mutable_image()->set_detail(image["detail"].text);
  } else if (!type.empty() && json[type].is_object()) {  // As "file", "input_audio" and compatible servers' own.
    SetOpaque(json, kFormat, *part.mutable_opaque());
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
    KeepExtra(json, {"extra_content"}, kFormat, call);  // Where Gemini's compatible endpoint puts its signature.
  }
  return absl::OkStatus();
}

Json Typed(absl::string_view type, Json value) {
  return std::move(Strings({{"type", type}}).Add(type, std::move(value)));
}

Json WriteParts(const v1::Message& message) {
  Json parts = Json::Array();
  for (const v1::Part& part : message.parts()) {
    if (part.has_text()) parts.items.push_back(Typed("text", Json::String(part.text())));
    if (Json opaque = OpaqueIn(kFormat, part.opaque()); !opaque.is_null()) parts.items.push_back(std::move(opaque));
    if (!part.has_image()) continue;
    Json image = Strings({{"url", part.image().url()}});
    if (!part.image().detail().empty()) image.Add("detail", Json::String(part.image().detail()));
    parts.items.push_back(Typed("image_url", std::move(image)));
  }
  return parts;
}

Json Shortest(Json parts, v1::Role role) {
  if (parts.items.empty()) return role == v1::ROLE_ASSISTANT ? Json{} : Json::String("");
  if (parts.items.size() == 1 && parts.items[0]["type"].text == "text") return std::move(parts.items[0].items.back());
  return parts;
}

Json WriteCalls(const v1::Message& message, bool signed_calls) {
  Json calls = Json::Array();
  for (const v1::ToolCall& call : message.tool_calls()) {
    Json& written = calls.items.emplace_back(Strings({{"id", call.id()}, {"type", "function"}}));
    written.Add("function", Strings({{"name", call.name()}, {"arguments", call.arguments_json()}}));
    AddExtra(kFormat, call.extra(), written);
    if (signed_calls && calls.items.size() == 1 && written["extra_content"].is_null())
      written.Add("extra_content", Wrapped("google", Strings({{"thought_signature", kNoSignature}})));
  }
  return calls;
}

Json WriteWith(const v1::Message& message, Json content, bool signed_calls) {
  Json json = Strings({{"role", RoleName(message.role())}});
  if (message.role() == v1::ROLE_TOOL) {
    json.Add("tool_call_id", Json::String(message.tool_call_id()));
  } else if (!message.name().empty()) {
    json.Add("name", Json::String(message.name()));
  }
  json.Add("content", std::move(content));
  if (const auto part = std::ranges::find_if(message.parts(), &v1::Part::has_reasoning);
      part != message.parts().end()) {
    json.Add("reasoning_content", Json::String(part->reasoning()));
  }
  if (!message.tool_calls().empty()) json.Add("tool_calls", WriteCalls(message, signed_calls));
  return json;
}

// A message that may be marked is spelled the same whether it is or not.
Json WriteSent(const v1::Message& message, Json parts, const Model& model) {
  if (!model.takes_marks() || message.role() == v1::ROLE_ASSISTANT) parts = Shortest(std::move(parts), message.role());
  return WriteWith(message, std::move(parts), model.facts->signs_calls());
}

Json WriteTool(const v1::Tool& tool) {
  Json function = Strings({{"name", tool.name()}});
  if (!tool.description().empty()) function.Add("description", Json::String(tool.description()));
  if (!tool.parameters_json().empty()) function.Add("parameters", Json::Raw(tool.parameters_json()));
  if (tool.has_strict()) function.Add("strict", Json::Bool(tool.strict()));
  return Typed("function", std::move(function));
}

Json ResponseFormat(const Json& schema, const Model& model) {
  if (model.facts->schema_support() == v1::SCHEMA_SUPPORT_JSON_MODE) return Strings({{"type", "json_object"}});
  Json format = Strings({{"name", "reply"}});
  format.Add("schema", schema).Add("strict", Json::Bool(IsStrict(schema)));
  return Typed("json_schema", std::move(format));
}

class Chat : public Dialect {
 public:
  absl::Status Unwrap(const Json& json, ItemReader read, Json& usage) const override {
    if (json["choices"].is_array()) {
      if (json["choices"].items.empty()) return Invalid(".choices: is empty");
      usage = json["usage"];
      return read(json["choices"].items[0]["message"]);
    }
    if (!json["messages"].is_array()) return read(json);
    for (const Json& message : json["messages"].items) RETURN_IF_ERROR(read(message));
    return absl::OkStatus();
  }

  absl::Status Read(const Json& item, std::vector<Received>& messages) const override {
    if (const bool result = item["role"].text == "function"; result || !item["function_call"].is_null()) {
      return Invalid(result ? ".role" : ".function_call",
                     ": the old function calling is not supported; use tool_calls and the tool role");
    }
    if (item["content"].is_null() && item["parts"].is_array())
      return Invalid(".parts: is not in an OpenAI chat message; is turn.format right?");
    v1::Message& message = messages.emplace_back(Received{.original = {item}}).message;
    ASSIGN_OR_RETURN(const v1::Role role, ReadRole(item, "system, developer, user, assistant or tool"));
    message.set_role(role);
    ASSIGN_OR_RETURN(*message.mutable_name(), OptionalText(item, "name"));
    ASSIGN_OR_RETURN(*message.mutable_tool_call_id(), OptionalText(item, "tool_call_id"));
    ASSIGN_OR_RETURN(const std::string reasoning, OptionalText(item, "reasoning_content"));
    if (!reasoning.empty()) message.add_parts()->set_reasoning(reasoning);
    RETURN_IF_ERROR(ReadContent(item["content"], message));
    for (const std::string& said : {item["refusal"].text, item["audio"]["transcript"].text}) {
      if (!said.empty()) message.add_parts()->set_text(said);
    }
    return ReadCalls(item["tool_calls"], message);
  }

  std::vector<Json> Write(const v1::Message& message) const override {
    return {WriteWith(message, Shortest(WriteParts(message), message.role()), /*signed_calls=*/false)};
  }

  Json Serialize(const v1::Message& message, const Model& model) const override {
    return ArrayOfOne(WriteSent(message, WriteParts(message), model));
  }

  absl::StatusOr<Json> Request(const Prompt& prompt, const Model& model, const Params& params) const override {
    Json body = Strings({{"model", model.name}});
    Json tools = Json::Array();
    for (const v1::Tool* tool : prompt.tools) tools.items.push_back(WriteTool(*tool));
    if (!tools.items.empty()) body.Add("tools", std::move(tools));
    Json messages = Json::Array();
    for (size_t at = 0; at < prompt.messages.size(); ++at) {
      if (std::optional<Json> serialized = prompt.SerializedRun(at)) {
        messages.items.push_back(*std::move(serialized));
        continue;
      }
      Json content = WriteParts(*prompt.messages[at]);
      if (at == 0 && prompt.marks_shared) AddBreakpoint(content.items.front());
      if (prompt.marks.contains(at)) AddBreakpoint(content.items.back());
      messages.items.push_back(WriteSent(*prompt.messages[at], std::move(content), model));
    }
    body.Add("messages", std::move(messages));
    if (prompt.output_tokens > 0 && params.output_limit == 0)
      body.Add(model.facts->output_field(), Json::Number(prompt.output_tokens));
    if (!prompt.schema.is_null() && model.facts->schema_support() != v1::SCHEMA_SUPPORT_NONE)
      body.Add("response_format", ResponseFormat(prompt.schema, model));
    AddCacheFields(prompt, model, body);
    return body;
  }
};

}  // namespace

const Dialect& OpenAiChat() {
  static const Chat kDialect;
  return kDialect;
}

}  // namespace contextd
