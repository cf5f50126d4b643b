// OpenAI's Chat Completions format, which DeepSeek, Qwen and most local servers speak too.

#include <algorithm>

#include "service/formats/dialects/dialect.h"
#include "service/formats/fit.h"

namespace contextd {
namespace {

constexpr v1::Format kFormat = v1::FORMAT_OPENAI_CHAT;
// The old function calling, whose calls have no ids.
constexpr const char* kOldCall = "function_call";

bool IsOfAnotherFormat(const Json& part) {
  const std::string& type = part["type"].text;
  return type == "tool_use" || type == "tool_result" || type == "input_text" || type == "output_text" ||
         type == "input_image" || (type == "image" && !part["source"].is_null());
}

absl::Status ReadPart(const Json& json, const std::string& path, v1::Part& part) {
  const std::string& type = json["type"].text;
  if (json.is_string()) {
    part.set_text(json.text);
  } else if (type == "text" || type == "refusal") {
    ASSIGN_OR_RETURN(*part.mutable_text(), RequiredText(json, type, path));
    KeepExtra(Rest(json, {"type", type}), kFormat, part);
  } else if (type == "image_url") {
    const Json& image = json["image_url"];
    const Json& url = image.is_object() ? image["url"] : image;
    if (!url.is_string()) return Invalid(path, ".image_url.url: must be a string");
    part.mutable_image()->set_url(url.text);
    part.mutable_image()->set_detail(image["detail"].text);
    KeepExtra(Rest(json, {"type", "image_url.url", "image_url.detail"}), kFormat, part);
  } else if (type.empty() || IsOfAnotherFormat(json)) {
    return Invalid(path, ": not an OpenAI chat content part; its type must be text, image_url, input_audio or file");
  } else {
    SetOpaque(json, kFormat, *part.mutable_opaque());
    part.mutable_opaque()->set_reasoning(type == "thinking" || type == "redacted_thinking");
  }
  return absl::OkStatus();
}

// The text is one part, whose extra names its members unless that is "reasoning_content" alone. Any other reasoning is
// an opaque part that has no type, and holds members of the message.
absl::Status ReadReasoning(const Json& item, v1::Message& message) {
  ASSIGN_OR_RETURN(std::string text, OptionalText(item, "reasoning_content"));
  const Json& other = item["reasoning"];
  const bool spelled_twice = !text.empty() && other.text == text;
  const bool spelled_short = text.empty() && other.is_string() && !other.text.empty();
  if (spelled_short) text = other.text;
  if (!text.empty()) message.add_parts()->set_reasoning(text);
  if (spelled_twice)
    KeepExtra(Strings({{"reasoning_content", ""}, {"reasoning", ""}}), kFormat, *message.mutable_parts(0));
  if (spelled_short) KeepExtra(Strings({{"reasoning", ""}}), kFormat, *message.mutable_parts(0));
  Json members = Json::Object();
  for (const Json* member : {&other, &item["reasoning_details"], &item["thinking_blocks"]}) {
    if (!member->items.empty() || (!member->text.empty() && member->text != text)) members.items.push_back(*member);
  }
  if (members.items.empty()) return absl::OkStatus();
  v1::OpaquePart& opaque = *message.add_parts()->mutable_opaque();
  SetOpaque(std::move(members), kFormat, opaque);
  opaque.set_reasoning(true);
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

absl::Status ReadFunction(const Json& function, const std::string& path, v1::ToolCall& call) {
  ASSIGN_OR_RETURN(*call.mutable_name(), OptionalText(function, "name", path));
  const Json& arguments = function["arguments"];  // Some compatible servers give the object itself.
  call.set_arguments_json(arguments.is_string() || arguments.is_null() ? arguments.text : arguments.Dump());
  return absl::OkStatus();
}

absl::Status ReadCall(const Json& json, const std::string& path, v1::ToolCall& call) {
  ASSIGN_OR_RETURN(*call.mutable_id(), OptionalText(json, "id", path));
  const std::string& type = json["type"].text;
  if (type.empty() || type == "function" || !json[type].is_object()) {
    if (!json["function"].is_object()) return Invalid(path, ".function: must be an object");
    KeepExtra(Rest(json, {"id", "type", "index", "custom", "function.name", "function.arguments",
                          "function.parsed_arguments"}),
              kFormat, call);
    return ReadFunction(json["function"], path + ".function", call);
  }
  call.set_type(type);
  call.set_name(json[type]["name"].is_string() ? json[type]["name"].text : type);
  call.set_arguments_json(Rest(json[type], {"name"}).Dump());
  SetOpaque(Rest(json, {"id", "type", "index", type}), kFormat, *call.mutable_extra());
  return absl::OkStatus();
}

absl::Status ReadCalls(const Json& item, v1::Message& message) {
  const Json& calls = item["tool_calls"];
  if (!calls.is_array() && !calls.is_null()) return Invalid(".tool_calls: must be an array");
  for (size_t i = 0; i < calls.items.size(); ++i)
    RETURN_IF_ERROR(ReadCall(calls.items[i], absl::StrCat(".tool_calls[", i, "]"), *message.add_tool_calls()));
  if (!calls.items.empty() || item[kOldCall]["name"].text.empty()) return absl::OkStatus();
  v1::ToolCall& call = *message.add_tool_calls();
  call.set_type(kOldCall);
  call.set_id(item[kOldCall]["name"].text);
  SetOpaque(Rest(item[kOldCall], {"name", "arguments"}), kFormat, *call.mutable_extra());
  return ReadFunction(item[kOldCall], ".function_call", call);
}

// The last few known members are only in replies, and some servers refuse to have them back.
Json RestOfMessage(const Json& item) {
  Json rest = Rest(item, {"role", "name", "content", "tool_calls", "tool_call_id", kOldCall, "refusal", "reasoning",
                          "reasoning_content", "reasoning_details", "thinking_blocks", "audio", "annotations",
                          "executed_tools", "parsed"});
  if (const Json& audio = item["audio"]; !audio["id"].text.empty() && audio["transcript"].text.empty())
    rest.Add("audio", Strings({{"id", audio["id"].text}}));
  if (item["role"].text == "function") rest.Add("role", item["role"]);
  return rest;
}

Json Typed(absl::string_view type, Json value) {
  return std::move(Strings({{"type", type}}).Add(type, std::move(value)));
}

Json WriteImage(const v1::Image& image) {
  Json json = Strings({{"url", image.url()}});
  if (!image.detail().empty()) json.Add("detail", Json::String(image.detail()));
  return Typed("image_url", std::move(json));
}

Json WriteParts(const v1::Message& message) {
  Json parts = Json::Array();
  for (const v1::Part& part : message.parts()) {
    Json json = part.has_text()    ? Typed("text", Json::String(part.text()))
                : part.has_image() ? WriteImage(part.image())
                                   : OpaqueIn(kFormat, part.opaque());
    if (json.is_null() || (part.opaque().reasoning() && json["type"].is_null())) continue;
    AddExtra(kFormat, part.extra(), parts.items.emplace_back(std::move(json)));
  }
  return parts;
}

Json Shortest(Json parts, v1::Role role) {
  if (parts.items.empty()) return role == v1::ROLE_ASSISTANT ? Json{} : Json::String("");
  if (parts.items.size() == 1 && parts.items[0]["type"].text == "text" && parts.items[0].items.size() == 2)
    return std::move(parts.items[0].items.back());
  return parts;
}

void AddReasoning(const v1::Message& message, Json& json) {
  for (const v1::Part& part : message.parts()) {
    if (part.has_reasoning()) {
      const Json names = part.has_extra() ? OpaqueIn(kFormat, part.extra()) : Strings({{"reasoning_content", ""}});
      for (const Json& name : names.items) json.Set(name.key, Json::String(part.reasoning()));
    } else if (part.opaque().reasoning()) {
      Json members = OpaqueIn(kFormat, part.opaque());
      if (members["type"].is_null()) AddMembers(std::move(members), json);
    }
  }
}

Json WriteCall(const v1::ToolCall& call) {
  const bool typed = !call.type().empty() && call.extra().format() == kFormat;
  Json function = Strings({{"name", call.name()}});
  AddMembers(typed && call.type() != kOldCall ? ArgumentsObject(call.arguments_json())
                                              : Strings({{"arguments", call.arguments_json()}}),
             function);
  Json json = function;
  if (!typed || call.type() != kOldCall) {
    const std::string type = typed ? call.type() : "function";
    json = Strings({{"id", call.id()}, {"type", type}}).Add(type, std::move(function));
  }
  AddExtra(kFormat, call.extra(), json);
  return json;
}

void AddCalls(const v1::Message& message, bool signed_calls, Json& json) {
  Json calls = Json::Array();
  for (const v1::ToolCall& call : message.tool_calls()) {
    Json written = WriteCall(call);
    if (call.type() == kOldCall && call.extra().format() == kFormat) {
      json.Set(kOldCall, std::move(written));
      continue;
    }
    if (signed_calls && calls.items.empty() && written["extra_content"].is_null())
      written.Add("extra_content", Wrapped("google", Strings({{"thought_signature", kNoSignature}})));
    calls.items.push_back(std::move(written));
  }
  if (!calls.items.empty()) json.Add("tool_calls", std::move(calls));
}

Json WriteWith(const v1::Message& message, Json content, bool signed_calls) {
  Json extra = OpaqueIn(kFormat, message.extra());
  const bool old_result = extra["role"].text == "function";
  Json json = Strings({{"role", old_result ? "function" : RoleName(message.role())}});
  if (message.role() == v1::ROLE_TOOL && !old_result) {
    json.Add("tool_call_id", Json::String(message.tool_call_id()));
  } else if (!message.name().empty()) {
    json.Add("name", Json::String(message.name()));
  }
  json.Add("content", std::move(content));
  AddReasoning(message, json);
  AddCalls(message, signed_calls, json);
  AddMembers(std::move(extra), json);
  return json;
}

// A message that may be marked is spelled the same whether it is or not.
Json WriteSent(const v1::Message& message, Json parts, const Model& model) {
  if (!model.takes_marks() || message.role() == v1::ROLE_ASSISTANT) parts = Shortest(std::move(parts), message.role());
  // A router has its own place for Gemini's signatures.
  return WriteWith(message, std::move(parts), model.facts->signs_calls() && !model.routed);
}

// Only text and images are known to take a marker.
void MarkLast(const Model& model, const Params& params, absl::Span<Json> parts) {
  const auto last = std::find_if(parts.rbegin(), parts.rend(), [&](const Json& part) {
    return part["type"].text == "text" || (part["type"].text == "image_url" && !model.takes_cache_control());
  });
  if (last == parts.rend()) return;
  model.takes_cache_control() ? AddCacheControl(params, *last) : AddBreakpoint(*last);
}

Json WriteTool(const v1::Tool& tool, const Model& model) {
  if (Json native = OpaqueIn(kFormat, tool.native()); !native.is_null()) return native;
  Json function = Strings({{"name", model.NameOf(tool.name())}});
  if (!tool.description().empty()) function.Add("description", Json::String(tool.description()));
  auto [schema, strict] = FitParameters(tool, model);
  if (!schema.is_null()) function.Add("parameters", std::move(schema));
  if (tool.has_strict()) function.Add("strict", Json::Bool(strict));
  Json json = Typed("function", std::move(function));
  AddExtra(kFormat, tool.extra(), json);
  return json;
}

Json ResponseFormat(const Json& schema, const Model& model) {
  if (model.facts->schema_support() == v1::SCHEMA_SUPPORT_JSON_MODE) return Strings({{"type", "json_object"}});
  auto [fitted, strict] = FitReplySchema(schema, model);
  return Typed("json_schema",
               Strings({{"name", "reply"}}).Add("schema", std::move(fitted)).Add("strict", Json::Bool(strict)));
}

class Chat : public Dialect {
 public:
  absl::Status Unwrap(const Json& json, Delivery& delivery) const override {
    if (json["choices"].is_array()) {
      if (json["choices"].items.empty()) return Invalid(".choices: is empty");
      delivery.usage = json["usage"];
      delivery.Add(json["choices"].items[0]["message"]);
      return absl::OkStatus();
    }
    const bool request = json["messages"].is_array();
    for (const Json& item : request ? json["messages"].values() : absl::MakeConstSpan(&json, 1)) delivery.Add(item);
    return absl::OkStatus();
  }

  absl::Status Read(const Json& item, std::vector<Received>& messages) const override {
    if (item["content"].is_null() && item["parts"].is_array())
      return Invalid(".parts: is not in an OpenAI chat message; is turn.format right?");
    v1::Message& message = messages.emplace_back().message;
    const bool old_result = item["role"].text == "function";
    ASSIGN_OR_RETURN(const v1::Role role,
                     old_result ? v1::ROLE_TOOL : ReadRole(item, "system, developer, user, assistant or tool"));
    message.set_role(role);
    ASSIGN_OR_RETURN(const std::string name, OptionalText(item, "name"));
    ASSIGN_OR_RETURN(const std::string call_id, OptionalText(item, old_result ? "name" : "tool_call_id"));
    if (!name.empty()) message.set_name(name);
    if (!call_id.empty()) message.set_tool_call_id(call_id);
    message.set_unfinished(role == v1::ROLE_ASSISTANT &&
                           (item["prefix"].text == "true" || item["partial"].text == "true"));
    KeepExtra(RestOfMessage(item), kFormat, message);
    RETURN_IF_ERROR(ReadReasoning(item, message));
    RETURN_IF_ERROR(ReadContent(item["content"], message));
    for (const std::string& said : {item["refusal"].text, item["audio"]["transcript"].text}) {
      if (!said.empty()) message.add_parts()->set_text(said);
    }
    return ReadCalls(item, message);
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
    for (const v1::Tool* tool : prompt.tools) tools.items.push_back(WriteTool(*tool, model));
    if (!tools.items.empty()) body.Add("tools", std::move(tools));
    Json messages = Json::Array();
    messages.items.reserve(prompt.messages.size());
    for (size_t at = 0; at < prompt.messages.size(); ++at) {
      if (prompt.AddSerialized(at, messages.items)) continue;
      Json content = WriteParts(*prompt.messages[at]);
      if (at == 0 && prompt.marks_shared) MarkLast(model, params, absl::MakeSpan(content.items).first(1));
      if (prompt.marks.contains(at)) MarkLast(model, params, absl::MakeSpan(content.items));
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
