// OpenAI's Responses format: a flat list of items. All that the model produced in one step is one message here.

#include <algorithm>

#include "service/formats/dialects/dialect.h"
#include "service/formats/schema.h"

namespace contextd {
namespace {

constexpr v1::Format kFormat = v1::FORMAT_OPENAI_RESPONSES;
constexpr int kLeastOutput = 16;

absl::Status ReadPart(const Json& json, const std::string& path, v1::Part& part) {
  const std::string& type = json["type"].text;
  if (type == "input_text" || type == "output_text" || type == "text" || type == "refusal") {
    ASSIGN_OR_RETURN(*part.mutable_text(), RequiredText(json, type == "refusal" ? "refusal" : "text", path));
  } else if (type == "input_image" && json["image_url"].is_string()) {
    part.mutable_image()->set_url(json["image_url"].text);
    part.mutable_image()->set_detail(json["detail"].text);
  } else if (type.empty() || type == "image_url") {
    return Invalid(path, ".type: must be that of a content part, such as input_text, input_image or input_file");
  } else {
    SetOpaque(json, kFormat, *part.mutable_opaque());
  }
  return absl::OkStatus();
}

// A reply's text keeps the members of its item, so that the item can be written again.
absl::Status ReadContent(const Json& item, absl::string_view name, v1::Message& message) {
  const Json& content = item[name];
  if (!content.is_string() && !content.is_array()) return Invalid(".", name, ": must be a string or an array of parts");
  const Json text = Strings({{"type", "text"}, {"text", content.text}});
  size_t index = 0;
  for (const Json& json : content.is_array() ? absl::MakeConstSpan(content.items) : absl::MakeConstSpan(&text, 1)) {
    v1::Part& part = NewPart(message);
    RETURN_IF_ERROR(ReadPart(json, absl::StrCat(".", name, "[", index++, "]"), part));
    if (message.role() != v1::ROLE_ASSISTANT) continue;
    if (!part.has_text()) return Invalid(".", name, "[", index - 1, "]: an assistant's content must be text");
    Json members = Json::Object();
    members.items = {item["id"], item["status"], item["phase"], json["annotations"]};
    KeepExtra(members, {"id", "status", "phase", "annotations"}, kFormat, part);
  }
  return absl::OkStatus();
}

// The reply that `item` belongs to.
v1::Message& ReplyOf(const Json& item, std::vector<Received>& messages) {
  const v1::Message* last = messages.empty() ? nullptr : &messages.back().message;
  const bool joins = last != nullptr && last->role() == v1::ROLE_ASSISTANT;
  const bool speaks_again = joins && item["role"].is_string() && item["id"].is_null() && !last->parts().empty() &&
                            last->parts().rbegin()->has_text() && last->tool_calls().empty();
  if (!joins || speaks_again) messages.emplace_back().message.set_role(v1::ROLE_ASSISTANT);
  messages.back().original.push_back(item);
  return messages.back().message;
}

absl::Status ReadCall(const Json& item, v1::ToolCall& call) {
  ASSIGN_OR_RETURN(*call.mutable_id(), RequiredText(item, "call_id"));
  ASSIGN_OR_RETURN(*call.mutable_name(), RequiredText(item, "name"));
  ASSIGN_OR_RETURN(*call.mutable_arguments_json(), OptionalText(item, "arguments"));
  KeepExtra(item, {"id", "status", "namespace"}, kFormat, call);
  return absl::OkStatus();
}

Json WriteInput(const v1::Message& message) {
  Json parts = Json::Array();
  for (const v1::Part& part : message.parts()) {
    if (part.has_text()) parts.items.push_back(Strings({{"type", "input_text"}, {"text", part.text()}}));
    if (Json opaque = OpaqueIn(kFormat, part.opaque()); !opaque.is_null()) parts.items.push_back(std::move(opaque));
    if (!part.has_image()) continue;
    const std::string& detail = part.image().detail();
    parts.items.push_back(Strings(
        {{"type", "input_image"}, {"image_url", part.image().url()}, {"detail", detail.empty() ? "auto" : detail}}));
  }
  return parts;
}

Json Shortest(Json parts) {
  if (parts.items.empty()) return Json::String("");
  return parts.items.size() == 1 && parts.items[0]["type"].text == "input_text" ? parts.items[0]["text"] : parts;
}

Json InputItem(const v1::Message& message, Json content) {
  if (message.role() != v1::ROLE_TOOL) return Spoken(RoleName(message.role()), std::move(content));
  return std::move(Strings({{"type", "function_call_output"}, {"call_id", message.tool_call_id()}})
                       .Add("output", std::move(content)));
}

void WriteText(const v1::Part& part, std::vector<Json>& items) {
  const Json extra = OpaqueIn(kFormat, part.extra());
  const std::string& id = extra["id"].text;
  const bool continues = !id.empty() && !items.empty() && items.back()["id"].text == id;
  if (!continues) {
    Json& item = items.emplace_back(Strings({{"role", "assistant"}}));
    if (!id.empty()) {
      item.Add("type", Json::String("message")).Add("id", extra["id"]);
      item.Add("status", extra["status"].is_null() ? Json::String("completed") : extra["status"]);
    }
    if (!extra["phase"].is_null()) item.Add("phase", extra["phase"]);
    item.Add("content", id.empty() ? Json::String(part.text()) : Json::Array());
  }
  if (id.empty()) return;
  Json& text = items.back().items.back().items.emplace_back(Strings({{"type", "output_text"}, {"text", part.text()}}));
  text.Add("annotations", extra["annotations"].is_null() ? Json::Array() : extra["annotations"]);
}

void WriteReply(const v1::Message& message, std::vector<Json>& items) {
  const auto part = [&](const v1::Part& each) {
    if (each.has_text()) WriteText(each, items);
    if (Json opaque = OpaqueIn(kFormat, each.opaque()); !opaque.is_null()) items.push_back(std::move(opaque));
  };
  const auto call = [&](const v1::ToolCall& each) {
    items.push_back(Strings({{"type", "function_call"},
                             {"call_id", each.id()},
                             {"name", each.name()},
                             {"arguments", each.arguments_json()}}));
    AddExtra(kFormat, each.extra(), items.back());
  };
  InOrder(message, part, call);
}

Json WriteSent(const v1::Message& message, Json content, const Model& model) {
  return InputItem(message, model.takes_marks() ? std::move(content) : Shortest(std::move(content)));
}

Json WriteTool(const v1::Tool& tool) {
  Json json = Strings({{"type", "function"}, {"name", tool.name()}});
  if (!tool.description().empty()) json.Add("description", Json::String(tool.description()));
  // Left unsaid, it would be strict here, which makes every property required.
  return std::move(json.Add("parameters", ParametersOf(tool)).Add("strict", Json::Bool(tool.strict())));
}

Json TextFormat(const Json& schema, const Model& model) {
  if (model.facts->schema_support() == v1::SCHEMA_SUPPORT_JSON_MODE) return Strings({{"type", "json_object"}});
  Json format = Strings({{"type", "json_schema"}, {"name", "reply"}});
  return std::move(format.Add("schema", schema).Add("strict", Json::Bool(IsStrict(schema))));
}

class Responses : public Dialect {
 public:
  absl::Status Unwrap(const Json& json, ItemReader read, Json& usage) const override {
    const bool response = json["output"].is_array();
    const Json& items = json[response ? "output" : "input"];
    if (!json["type"].is_null() || items.is_null()) return read(json);
    if (response) usage = json["usage"];
    if (response && items.items.empty()) return read(Spoken("assistant", Json::String("")));
    if (!response && json["instructions"].is_string()) RETURN_IF_ERROR(read(Spoken("system", json["instructions"])));
    if (!items.is_array()) return read(Spoken("user", items));
    for (const Json& item : items.items) RETURN_IF_ERROR(read(item));
    return absl::OkStatus();
  }

  absl::Status Read(const Json& item, std::vector<Received>& messages) const override {
    const std::string& type = item["type"].text;
    if (type.empty() || type == "message") {
      ASSIGN_OR_RETURN(const v1::Role role, ReadRole(item, "system, developer, user or assistant"));
      if (!item["tool_calls"].is_null())
        return Invalid(".tool_calls: is not in an item of OpenAI Responses; is turn.format right?");
      if (role == v1::ROLE_ASSISTANT) return ReadContent(item, "content", ReplyOf(item, messages));
      v1::Message& message = messages.emplace_back(Received{.original = {item}}).message;
      message.set_role(role);
      return ReadContent(item, "content", message);
    }
    if (type == "function_call") return ReadCall(item, *ReplyOf(item, messages).add_tool_calls());
    if (type == "function_call_output") {
      v1::Message& message = messages.emplace_back(Received{.original = {item}}).message;
      message.set_role(v1::ROLE_TOOL);
      ASSIGN_OR_RETURN(*message.mutable_tool_call_id(), RequiredText(item, "call_id"));
      return ReadContent(item, "output", message);
    }
    if ((!item["call_id"].is_null() && item["execution"].text != "server") || type.starts_with("mcp_approval"))
      return Invalid(".type: the backend would have to answer a ", type, "; only function tools are supported");
    v1::OpaquePart& opaque = *NewPart(ReplyOf(item, messages)).mutable_opaque();
    SetOpaque(item, kFormat, opaque);
    opaque.set_reasoning(type == "reasoning");
    return absl::OkStatus();
  }

  std::vector<Json> Write(const v1::Message& message) const override {
    if (message.role() != v1::ROLE_ASSISTANT) return {InputItem(message, Shortest(WriteInput(message)))};
    std::vector<Json> items;
    WriteReply(message, items);
    if (items.empty()) items.push_back(Spoken("assistant", Json::String("")));
    return items;
  }

  Json Serialize(const v1::Message& message, const Model& model) const override {
    if (message.role() != v1::ROLE_ASSISTANT) return ArrayOfOne(WriteSent(message, WriteInput(message), model));
    Json items = Json::Array();
    WriteReply(message, items.items);
    return items;
  }

  absl::StatusOr<Json> Request(const Prompt& prompt, const Model& model, const Params& params) const override {
    Json body = Strings({{"model", model.name}});
    Json tools = Json::Array();
    for (const v1::Tool* tool : prompt.tools) tools.items.push_back(WriteTool(*tool));
    for (const v1::Tool* tool : prompt.deferred_tools)
      tools.items.emplace_back(WriteTool(*tool)).Add("defer_loading", Json::Bool(true));
    if (!prompt.deferred_tools.empty()) tools.items.push_back(Strings({{"type", "tool_search"}}));
    if (!tools.items.empty()) body.Add("tools", std::move(tools));
    std::vector<Json> input;
    for (size_t at = 0; at < prompt.messages.size(); ++at) {
      const v1::Message& message = *prompt.messages[at];
      if (std::optional<Json> serialized = prompt.SerializedRun(at)) {
        input.push_back(*std::move(serialized));
      } else if (message.role() == v1::ROLE_ASSISTANT) {
        WriteReply(message, input);
      } else {
        Json content = WriteInput(message);
        if (at == 0 && prompt.marks_shared) AddBreakpoint(content.items.front());
        if (prompt.marks.contains(at)) AddBreakpoint(content.items.back());
        input.push_back(WriteSent(message, std::move(content), model));
      }
    }
    body.Add("input", ArrayOf(std::move(input)));
    if (prompt.output_tokens > 0 && params.output_limit == 0)
      body.Add("max_output_tokens", Json::Number(std::max(prompt.output_tokens, kLeastOutput)));
    if (!prompt.schema.is_null() && model.facts->schema_support() != v1::SCHEMA_SUPPORT_NONE)
      body.Add("text", Wrapped("format", TextFormat(prompt.schema, model)));
    AddCacheFields(prompt, model, body);
    return body;
  }
};

}  // namespace

const Dialect& OpenAiResponses() {
  static const Responses kDialect;
  return kDialect;
}

}  // namespace contextd
