// OpenAI's Responses format: a flat list of items. All that the model produced in one step is one message here.

#include <algorithm>

#include "memory/session/message.h"
#include "service/formats/dialects/dialect.h"
#include "service/formats/dialects/responses_calls.h"
#include "service/formats/fit.h"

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

Json RestOfPart(const Json& json, const v1::Part& part) {
  if (part.has_image()) return Rest(json, {"type", "image_url", "detail"});
  return part.has_text() ? Rest(json, {"type", "text", "refusal", "annotations", "logprobs", "parsed"})
                         : Json::Object();
}

// So that its item can be written again, a part of a reply has the item's members as its extra, with its own under
// "content". "joins" says that it is not the first part of an item that has no id.
Json RestOfReplyPart(const Json& item, const Json& json, const v1::Part& part, bool first) {
  Json rest = Rest(item, {"type", "role", "content"});
  if (!json["annotations"].is_null()) rest.items.push_back(json["annotations"]);
  if (Json own = RestOfPart(json, part); !own.items.empty() || part.has_opaque()) rest.Add("content", std::move(own));
  if (!first && item["id"].is_null()) rest.Add("joins", Json::Bool(true));
  return rest;
}

absl::Status ReadContent(const Json& item, absl::string_view name, v1::Message& message) {
  const Json& content = item[name];
  if (!content.is_string() && !content.is_array()) return Invalid(".", name, ": must be a string or an array of parts");
  const Json text = Strings({{"type", "text"}, {"text", content.text}});
  size_t index = 0;
  for (const Json& json : content.is_array() ? absl::MakeConstSpan(content.items) : absl::MakeConstSpan(&text, 1)) {
    v1::Part& part = NewPart(message);
    RETURN_IF_ERROR(ReadPart(json, absl::StrCat(".", name, "[", index, "]"), part));
    const bool in_reply = message.role() == v1::ROLE_ASSISTANT;
    KeepExtra(in_reply ? RestOfReplyPart(item, json, part, index == 0) : RestOfPart(json, part), kFormat, part);
    ++index;
  }
  return absl::OkStatus();
}

// The reply that `item` belongs to.
v1::Message& ReplyOf(const Json& item, std::vector<Received>& messages) {
  const v1::Message* last = messages.empty() ? nullptr : &messages.back().message;
  const bool joins = last != nullptr && last->role() == v1::ROLE_ASSISTANT;
  const bool speaks_again = joins && item["role"].text == "assistant" && item["id"].is_null() &&
                            !last->parts().empty() && last->parts().rbegin()->has_text() && last->tool_calls().empty();
  if (!joins || speaks_again) messages.emplace_back(Received{.items = 0}).message.set_role(v1::ROLE_ASSISTANT);
  ++messages.back().items;
  return messages.back().message;
}

// A system message's part may be a whole item, such as the developer's list of tools. Null if it is not.
Json ItemIn(const v1::Part& part, const v1::Message& message) {
  Json item = message.role() == v1::ROLE_SYSTEM ? OpaqueIn(kFormat, part.opaque()) : Json{};
  return item["role"].is_null() ? Json{} : std::move(item);
}

Json WriteInput(const v1::Message& message) {
  Json parts = Json::Array();
  for (const v1::Part& part : message.parts()) {
    if (!ItemIn(part, message).is_null()) continue;
    const std::string& detail = part.image().detail();
    Json json = part.has_text()    ? Strings({{"type", "input_text"}, {"text", part.text()}})
                : part.has_image() ? Strings({{"type", "input_image"},
                                              {"image_url", part.image().url()},
                                              {"detail", detail.empty() ? "auto" : detail}})
                                   : OpaqueIn(kFormat, part.opaque());
    if (!json.is_null()) AddExtra(kFormat, part.extra(), parts.items.emplace_back(std::move(json)));
  }
  return parts;
}

Json Shortest(Json parts) {
  if (parts.items.empty()) return Json::String("");
  const Json& first = parts.items[0];
  return parts.items.size() == 1 && first["type"].text == "input_text" && first.items.size() == 2 ? first["text"]
                                                                                                  : parts;
}

Json InputItem(const v1::Message& message, Json content) {
  if (message.role() == v1::ROLE_TOOL) return WriteResultItem(message, std::move(content));
  Json item = Spoken(RoleName(message.role()), std::move(content));
  AddExtra(kFormat, message.extra(), item);
  if (!item["id"].is_null()) item.Set("type", Json::String("message"));
  return item;
}

Json OutputText(absl::string_view text, const Json& annotations) {
  Json json = Strings({{"type", "output_text"}, {"text", text}});
  return std::move(json.Add("annotations", annotations.is_null() ? Json::Array() : annotations));
}

// Adds a part to the assistant's message item that it belongs to, which it may have to start.
void WriteSaid(const v1::Part& part, std::vector<Json>& items) {
  const Json extra = OpaqueIn(kFormat, part.extra());
  const std::string& id = extra["id"].text;
  const bool joins = !items.empty() && items.back()["role"].text == "assistant" &&
                     (id.empty() ? !extra["joins"].is_null() : items.back()["id"].text == id);
  if (!joins) {
    Json& item = items.emplace_back(Strings({{"role", "assistant"}}));
    if (!id.empty()) {
      item.Add("type", Json::String("message")).Add("id", extra["id"]);
      item.Add("status", extra["status"].is_null() ? Json::String("completed") : extra["status"]);
    }
    AddMembers(Rest(extra, {"status", "annotations", "content", "joins"}), item);
    const bool plain = id.empty() && extra["content"].is_null() && extra["annotations"].items.empty();
    item.Add("content", plain ? Json::String(part.text()) : Json::Array());
    if (plain) return;
  }
  Json& content = *items.back().Find("content");
  if (content.is_string()) items.back().Set("content", ArrayOfOne(OutputText(content.text, {})));
  Json json = part.has_text() ? OutputText(part.text(), extra["annotations"]) : OpaqueIn(kFormat, part.opaque());
  AddMembers(extra["content"], content.items.emplace_back(std::move(json)));
}

void WriteReply(const v1::Message& message, std::vector<Json>& items) {
  const auto part = [&](const v1::Part& each) {
    Json opaque = OpaqueIn(kFormat, each.opaque());
    if (each.has_text() || (!opaque.is_null() && each.has_extra())) {
      WriteSaid(each, items);
    } else if (!opaque.is_null()) {
      items.push_back(std::move(opaque));
    }
  };
  InOrder(message, part, [&](const v1::ToolCall& each) { items.push_back(WriteCallItem(each)); });
}

// `content` is what WriteInput gave.
void WriteInputs(const v1::Message& message, Json content, bool shortest, std::vector<Json>& items) {
  const size_t before = items.size();
  for (const v1::Part& part : message.parts()) {
    if (Json item = ItemIn(part, message); !item.is_null()) items.push_back(std::move(item));
  }
  if (items.size() == before || !content.items.empty())
    items.push_back(InputItem(message, shortest ? Shortest(std::move(content)) : std::move(content)));
}

void MarkLast(absl::Span<Json> parts) {
  const auto last = std::find_if(parts.rbegin(), parts.rend(),
                                 [](const Json& part) { return part["type"].text.starts_with("input_"); });
  if (last != parts.rend()) AddBreakpoint(*last);
}

Json WriteTool(const v1::Tool& tool, const Model& model) {
  if (Json native = OpaqueIn(kFormat, tool.native()); !native.is_null()) return native;
  Json json = Strings({{"type", "function"}, {"name", model.NameOf(tool.name())}});
  if (!tool.description().empty()) json.Add("description", Json::String(tool.description()));
  auto [schema, strict] = FitParameters(tool, model);
  // Left unsaid, it would be strict here, which makes every property required.
  AddExtra(kFormat, tool.extra(), json.Add("parameters", std::move(schema)).Add("strict", Json::Bool(strict)));
  return json;
}

Json TextFormat(const Json& schema, const Model& model) {
  if (model.facts->schema_support() == v1::SCHEMA_SUPPORT_JSON_MODE) return Strings({{"type", "json_object"}});
  auto [fitted, strict] = FitReplySchema(schema, model);
  Json format = Strings({{"type", "json_schema"}, {"name", "reply"}});
  return std::move(format.Add("schema", std::move(fitted)).Add("strict", Json::Bool(strict)));
}

class Responses : public Dialect {
 public:
  absl::Status Unwrap(const Json& json, Delivery& delivery) const override {
    const bool response = json["output"].is_array();
    const Json& items = json[response ? "output" : "input"];
    if (!json["type"].is_null() || items.is_null()) {
      delivery.Add(json);
      return absl::OkStatus();
    }
    if (response) delivery.usage = json["usage"];
    if (response && items.items.empty()) delivery.Add(Spoken("assistant", Json::String("")));
    if (!response && json["instructions"].is_string()) delivery.Add(Spoken("system", json["instructions"]));
    for (const Json& item : items.values()) items.is_array() ? delivery.Add(item) : delivery.Add(Spoken("user", item));
    return absl::OkStatus();
  }

  absl::Status Read(const Json& item, std::vector<Received>& messages) const override {
    const std::string& type = item["type"].text;
    const bool reference = type.empty() && item["id"].is_string() && Rest(item, {"id"}).items.empty();
    if ((type.empty() && !reference) || type == "message") {
      ASSIGN_OR_RETURN(const v1::Role role, ReadRole(item, "system, developer, user or assistant"));
      if (!item["tool_calls"].is_null())
        return Invalid(".tool_calls: is not in an item of OpenAI Responses; is turn.format right?");
      if (role == v1::ROLE_ASSISTANT) return ReadContent(item, "content", ReplyOf(item, messages));
      v1::Message& message = messages.emplace_back().message;
      message.set_role(role);
      KeepExtra(Rest(item, {"type", "role", "content"}), kFormat, message);
      return ReadContent(item, "content", message);
    }
    if (IsCallItem(item)) return ReadCallItem(item, *ReplyOf(item, messages).add_tool_calls());
    if (IsResultItem(item)) {
      v1::Message& message = messages.emplace_back().message;
      RETURN_IF_ERROR(ReadResultItem(item, message));
      const bool has_content = HoldsContent(type) && (type != "apply_patch_call_output" || !item["output"].is_null());
      return has_content ? ReadContent(item, "output", message) : absl::OkStatus();
    }
    const bool developers = item["role"].text == "developer" || item["role"].text == "system";
    if (developers) messages.emplace_back().message.set_role(v1::ROLE_SYSTEM);
    v1::OpaquePart& opaque = *NewPart(developers ? messages.back().message : ReplyOf(item, messages)).mutable_opaque();
    SetOpaque(item, kFormat, opaque);
    opaque.set_reasoning(type == "reasoning");
    return absl::OkStatus();
  }

  std::vector<Json> Write(const v1::Message& message) const override {
    std::vector<Json> items;
    message.role() == v1::ROLE_ASSISTANT ? WriteReply(message, items)
                                         : WriteInputs(message, WriteInput(message), /*shortest=*/true, items);
    if (items.empty()) items.push_back(Spoken("assistant", Json::String("")));
    return items;
  }

  Json Serialize(const v1::Message& message, const Model& model) const override {
    Json items = Json::Array();
    message.role() == v1::ROLE_ASSISTANT ? WriteReply(message, items.items)
                                         : WriteInputs(message, WriteInput(message), !model.takes_marks(), items.items);
    return items;
  }

  absl::StatusOr<Json> Request(const Prompt& prompt, const Model& model, const Params& params) const override {
    Json body = Strings({{"model", model.name}});
    Json tools = Json::Array();
    for (const v1::Tool* tool : prompt.tools) tools.items.push_back(WriteTool(*tool, model));
    for (const v1::Tool* tool : prompt.deferred_tools)
      tools.items.emplace_back(WriteTool(*tool, model)).Set("defer_loading", Json::Bool(true));
    if (!prompt.deferred_tools.empty()) tools.items.push_back(Strings({{"type", "tool_search"}}));
    if (!tools.items.empty()) body.Add("tools", std::move(tools));
    std::vector<Json> input;
    input.reserve(prompt.messages.size());
    for (size_t at = 0; at < prompt.messages.size(); ++at) {
      const v1::Message& message = *prompt.messages[at];
      if (prompt.AddSerialized(at, input)) continue;
      if (message.role() == v1::ROLE_ASSISTANT) {
        WriteReply(message, input);
      } else {
        Json content = WriteInput(message);
        if (at == 0 && prompt.marks_shared) MarkLast(absl::MakeSpan(content.items).first(1));
        if (prompt.marks.contains(at)) MarkLast(absl::MakeSpan(content.items));
        WriteInputs(message, std::move(content), !model.takes_marks(), input);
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
