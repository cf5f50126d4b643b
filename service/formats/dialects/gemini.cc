// Gemini's generateContent format. A user turn that holds responses is several messages here.

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "memory/session/message.h"
#include "service/formats/dialects/dialect.h"
#include "service/formats/dialects/gemini_spelling.h"
#include "service/formats/fit.h"
#include "service/formats/images.h"
#include "service/formats/schema.h"

namespace contextd {
namespace {

constexpr v1::Format kFormat = v1::FORMAT_GEMINI;

Json Content(absl::string_view role, Json parts) {
  return std::move(Strings({{"role", role}}).Add("parts", std::move(parts)));
}

absl::Status ReadPart(const Json& json, const std::string& path, v1::Message& message) {
  if (!json.is_object() || !json["type"].is_null()) return Invalid(path, ": must be a part, such as {\"text\": …}");
  if (json.items.empty()) return absl::OkStatus();
  if (const Json& function = json["functionCall"]; !function.is_null()) {
    v1::ToolCall& call = *message.add_tool_calls();
    ASSIGN_OR_RETURN(*call.mutable_name(), RequiredText(function, "name", path + ".functionCall"));
    call.set_id(function["id"].text.empty() ? call.name() : function["id"].text);
    call.set_arguments_json(function["args"].is_null() ? "{}" : function["args"].Dump());
    KeepExtra(Rest(json, {"functionCall.id", "functionCall.name", "functionCall.args"}), kFormat, call);
    return absl::OkStatus();
  }
  if (!json["functionResponse"].is_null()) return Invalid(path, ".functionResponse: belongs in a user turn");
  v1::Part& part = NewPart(message);
  const Json& data = json["inlineData"];
  const bool thought =
      json["thought"].text == "true" || (json.items.size() == 1 && !json["thoughtSignature"].is_null());
  if (!thought && !json["text"].is_null()) {
    ASSIGN_OR_RETURN(*part.mutable_text(), RequiredText(json, "text", path));
    KeepExtra(Rest(json, {"text"}), kFormat, part);
  } else if (message.role() != v1::ROLE_ASSISTANT && data["mimeType"].text.starts_with("image/")) {
    part.mutable_image()->set_url(DataUrl(data["mimeType"].text, data["data"].text));
    KeepExtra(Rest(json, {"inlineData.mimeType", "inlineData.data"}), kFormat, part);
  } else {
    SetOpaque(json, kFormat, *part.mutable_opaque());
    part.mutable_opaque()->set_reasoning(thought);
  }
  return absl::OkStatus();
}

// Its extra has `rest`, the members of its turn, and under "parts" those of its part. That is there too if it came with
// attachments, which then go back inside it.
absl::Status ReadResult(const Json& part, Json rest, const std::string& path, v1::Message& result) {
  const Json& function = part["functionResponse"];
  Json own = Rest(
      part, {"functionResponse.id", "functionResponse.name", "functionResponse.response", "functionResponse.parts"});
  if (!own.items.empty() || !function["parts"].items.empty()) rest.Add("parts", std::move(own));
  KeepExtra(std::move(rest), kFormat, result);
  result.set_role(v1::ROLE_TOOL);
  ASSIGN_OR_RETURN(*result.mutable_name(), RequiredText(function, "name", path));
  result.set_tool_call_id(function["id"].text.empty() ? result.name() : function["id"].text);
  const Json& response = function["response"];
  if (!response.is_object() && !response.is_null()) return Invalid(path, ".response: must be an object");
  const Json& only = response.items.size() == 1 ? response.items[0] : response;
  const bool wraps_text =
      only.is_string() && (only.key == "output" || only.key == "error") && !only.text.starts_with('{');
  result.set_is_error(wraps_text && only.key == "error");
  result.add_parts()->set_text(wraps_text || response.is_null() ? only.text : response.Dump());
  for (size_t i = 0; i < function["parts"].items.size(); ++i)
    RETURN_IF_ERROR(ReadPart(function["parts"].items[i], absl::StrCat(path, ".parts[", i, "]"), result));
  return absl::OkStatus();
}

Json WriteImage(const v1::Image& image) {
  if (const std::optional<InlineData> data = ReadDataUrl(image.url()))
    return Wrapped("inlineData", Strings({{"mimeType", data->type}, {"data", data->base64}}));
  return Wrapped("fileData", Strings({{"mimeType", TypeByEnding(image.url())}, {"fileUri", image.url()}}));
}

// A call that came without an id goes back without one.
Json Function(const std::string& id, const std::string& name) {
  return id == name ? Strings({{"name", name}}) : Strings({{"id", id}, {"name", name}});
}

Json WritePart(const v1::Part& part) {
  Json json = part.has_text()    ? Strings({{"text", part.text()}})
              : part.has_image() ? WriteImage(part.image())
                                 : OpaqueIn(kFormat, part.opaque());
  if (!json.is_null()) AddExtra(kFormat, part.extra(), json);
  return json;
}

Json WriteResponse(const v1::Message& result) {
  const std::string text = TextOf(result);
  // Gemini takes "$ref" in a response for the name of an attachment.
  const bool plain = result.is_error() || !text.starts_with('{') || absl::StrContains(text, "$ref");
  Json response = plain ? Json{} : Json::Parse(text).value_or(Json{});
  if (response.is_null()) response = Strings({{result.is_error() ? "error" : "output", text}});
  Json function = Function(result.tool_call_id(), result.name());
  function.Add("response", std::move(response));
  Json attachments = Json::Array();
  for (const v1::Part& part : result.parts()) {
    if (Json json = part.has_text() ? Json{} : WritePart(part); !json.is_null())
      attachments.items.push_back(std::move(json));
  }
  if (!attachments.items.empty()) function.Add("parts", std::move(attachments));
  Json json = Wrapped("functionResponse", std::move(function));
  AddMembers(OpaqueIn(kFormat, result.extra())["parts"], json);
  return json;
}

Json WriteParts(const v1::Message& message, bool signed_calls) {
  if (message.role() == v1::ROLE_TOOL) return ArrayOfOne(WriteResponse(message));
  Json parts = Json::Array();
  const auto part = [&](const v1::Part& each) {
    if (Json json = WritePart(each); !json.is_null()) parts.items.push_back(std::move(json));
  };
  const auto call = [&](const v1::ToolCall& each) {
    Json function = Function(each.id(), each.name());
    function.Add("args", ArgumentsObject(each.arguments_json()));
    Json& json = parts.items.emplace_back(Wrapped("functionCall", std::move(function)));
    AddExtra(kFormat, each.extra(), json);
    if (std::exchange(signed_calls, false) && json["thoughtSignature"].is_null())
      json.Add("thoughtSignature", Json::String(kNoSignature));
  };
  InOrder(message, part, call);
  return parts;
}

// The responses that follow a reply, in the order of its calls.
Json WriteResponses(const Prompt& prompt, size_t reply) {
  const auto& calls = prompt.messages[reply]->tool_calls();
  std::multimap<absl::string_view, size_t> by_id;
  for (size_t at = reply + 1; at <= reply + calls.size(); ++at) by_id.emplace(prompt.messages[at]->tool_call_id(), at);
  Json parts = Json::Array();
  for (const v1::ToolCall& call : calls) {
    const size_t at = by_id.extract(by_id.lower_bound(call.id())).mapped();
    if (!prompt.AddSerialized(at, parts.items)) parts.items.push_back(WriteResponse(*prompt.messages[at]));
  }
  return parts;
}

absl::StatusOr<Json> WriteTool(const v1::Tool& tool, const Model& model) {
  Json json = Strings({{"name", model.NameOf(tool.name())}});
  if (!tool.description().empty()) json.Add("description", Json::String(tool.description()));
  AddExtra(kFormat, tool.extra(), json);
  if (tool.parameters_json().empty()) return json;
  ASSIGN_OR_RETURN(Json schema, WithoutReferences(FitParameters(tool, model).schema));
  return std::move(json.Add("parametersJsonSchema", std::move(schema)));
}

class GenerateContent : public Dialect {
 public:
  absl::Status Unwrap(const Json& json, Delivery& delivery) const override {
    if (!Member(json, "usageMetadata").is_null()) delivery.usage = Member(json, "usageMetadata");
    if (!json["candidates"].items.empty()) {
      const Json& parts = json["candidates"].items[0]["content"]["parts"];
      delivery.Add(Content("model", parts.is_null() ? Json::Array() : parts));
      return absl::OkStatus();
    }
    if (!Member(json, "promptFeedback").is_null()) return Invalid(": the response has no candidate to store");
    const bool request = json["contents"].is_array();
    if (const Json& system = Member(json, "systemInstruction"); request && !system.is_null()) {
      Json content =
          Content("system", system.is_string() ? ArrayOfOne(Strings({{"text", system.text}})) : system["parts"]);
      AddMembers(system, content);
      delivery.Add(std::move(content));
    }
    for (const Json& item : request ? json["contents"].values() : absl::MakeConstSpan(&json, 1)) delivery.Add(item);
    return absl::OkStatus();
  }

  absl::Status Read(const Json& item, std::vector<Received>& messages) const override {
    const std::string& role = item["role"].text;
    const Json& parts = item["parts"];
    // The SDKs have written "tool" and "function" for a turn of responses.
    const bool user = role.empty() || role == "user" || role == "tool" || role == "function";
    if (!user && role != "model" && role != "system") return Invalid(".role: must be user or model");
    if (!parts.is_array() && (role != "model" || !parts.is_null())) return Invalid(".parts: must be an array of parts");
    v1::Message message;
    message.set_role(user ? v1::ROLE_USER : role == "model" ? v1::ROLE_ASSISTANT : v1::ROLE_SYSTEM);
    const Json rest = Rest(item, {"role", "parts"});
    KeepExtra(rest, kFormat, message);
    std::vector<size_t> others;
    for (size_t i = 0; i < parts.items.size(); ++i) {
      const Json part = InCamelCase(parts.items[i]);
      const std::string path = absl::StrCat(".parts[", i, "]");
      if (user && !part["functionResponse"].is_null()) {
        Received& result = messages.emplace_back(Received{.blocks = {i}});
        RETURN_IF_ERROR(ReadResult(part, rest, path + ".functionResponse", result.message));
      } else {
        RETURN_IF_ERROR(ReadPart(part, path, message));
        others.push_back(i);
      }
    }
    if (others.size() == parts.items.size()) {
      messages.push_back({.message = std::move(message)});
    } else if (!others.empty()) {
      messages.push_back({.message = std::move(message), .blocks = std::move(others)});
    }
    return absl::OkStatus();
  }

  std::vector<Json> Write(const v1::Message& message) const override {
    const char* role = message.role() == v1::ROLE_ASSISTANT ? "model"
                       : message.role() == v1::ROLE_SYSTEM  ? "system"
                                                            : "user";
    Json content = Content(role, WriteParts(message, /*signed_calls=*/false));
    AddExtra(kFormat, message.extra(), content);
    return {std::move(content)};
  }

  Json Serialize(const v1::Message& message, const Model& model) const override {
    return WriteParts(message, model.facts->signs_calls());
  }

  absl::StatusOr<Json> Request(const Prompt& prompt, const Model& model, const Params& params) const override {
    Json body = Json::Object();
    Json tools = Json::Array();
    for (const v1::Tool* tool : prompt.tools) {
      ASSIGN_OR_RETURN(tools.items.emplace_back(),
                       Within(absl::StrCat("tool ", Quoted(tool->name())), WriteTool(*tool, model)));
    }
    if (!tools.items.empty()) body.Add("tools", ArrayOfOne(Wrapped("functionDeclarations", std::move(tools))));

    std::vector<Json> contents;
    v1::Role last = v1::ROLE_UNSPECIFIED;
    for (size_t at = 0; at < prompt.messages.size(); ++at) {
      const v1::Message& message = *prompt.messages[at];
      const bool same_turn = std::exchange(last, message.role()) == message.role();
      if (message.role() == v1::ROLE_TOOL) {
        AddExtra(kFormat, message.extra(), contents.back());
        continue;
      }
      Json parts = Json::Array();
      if (!prompt.AddSerialized(at, parts.items)) parts = Serialize(message, model);
      if (message.role() == v1::ROLE_SYSTEM) {
        AddExtra(kFormat, message.extra(),
                 body.Add("systemInstruction", Wrapped("parts", std::move(parts))).items.back());
        continue;
      }
      if (same_turn) {
        std::ranges::move(parts.items, std::back_inserter(contents.back().Find("parts")->items));
      } else {
        contents.push_back(Content(message.role() == v1::ROLE_USER ? "user" : "model", std::move(parts)));
      }
      AddExtra(kFormat, message.extra(), contents.back());
      if (!message.tool_calls().empty()) contents.push_back(Content("user", WriteResponses(prompt, at)));
    }
    body.Add("contents", ArrayOf(std::move(contents)));

    Json config = Json::Object();
    if (prompt.output_tokens > 0 && params.output_limit == 0)
      config.Add("maxOutputTokens", Json::Number(prompt.output_tokens));
    if (!prompt.schema.is_null() && model.facts->schema_support() != v1::SCHEMA_SUPPORT_NONE)
      config.Add("responseMimeType", Json::String("application/json"));
    if (!prompt.schema.is_null() && model.facts->schema_support() == v1::SCHEMA_SUPPORT_NATIVE) {
      ASSIGN_OR_RETURN(Json schema, Within("output.schema_json", WithoutReferences(prompt.schema)));
      config.Add("responseJsonSchema", std::move(schema));
    }
    if (!config.items.empty()) body.Add("generationConfig", std::move(config));
    return body;
  }
};

}  // namespace

const Dialect& Gemini() {
  static const GenerateContent kDialect;
  return kDialect;
}

}  // namespace contextd
