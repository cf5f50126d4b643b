// Anthropic's Messages format. A user message that holds results is several messages here.

#include <algorithm>

#include "service/formats/dialects/dialect.h"
#include "service/formats/fit.h"
#include "service/formats/images.h"

namespace contextd {
namespace {

constexpr v1::Format kFormat = v1::FORMAT_ANTHROPIC;
// The field is required, even of an agent that reserves nothing.
constexpr int kUsualOutput = 4096;
constexpr size_t kMostMarks = 4;

absl::Status ReadText(const Json& block, const std::string& path, v1::Part& part) {
  ASSIGN_OR_RETURN(*part.mutable_text(), RequiredText(block, "text", path));
  Json citations = block["citations"];
  for (Json& citation : citations.items) citation.Remove("file_id");  // Replies have it, and requests refuse it.
  Json rest = Rest(block, {"type", "text", "citations", "parsed_output"});
  if (!citations.items.empty()) rest.Add("citations", std::move(citations));
  KeepExtra(std::move(rest), kFormat, part);
  return absl::OkStatus();
}

absl::Status ReadCall(const Json& block, const std::string& path, v1::ToolCall& call) {
  ASSIGN_OR_RETURN(*call.mutable_id(), RequiredText(block, "id", path));
  ASSIGN_OR_RETURN(*call.mutable_name(), RequiredText(block, "name", path));
  const Json& input = block["input"];
  call.set_arguments_json(input.is_string() || input.is_null() ? input.text : input.Dump());
  KeepExtra(Rest(block, {"type", "id", "name", "input", block["caller"]["type"].text == "direct" ? "caller" : ""}),
            kFormat, call);
  return absl::OkStatus();
}

absl::Status ReadBlock(const Json& block, const std::string& path, v1::Message& message) {
  const std::string& type = block["type"].text;
  const Json& source = block["source"];
  if (type == "tool_use") return ReadCall(block, path, *message.add_tool_calls());
  if (type.empty() || type == "tool_result" || type == "image_url")
    return Invalid(path, ".type: must be that of a content block here, such as text, image or document");
  v1::Part& part = NewPart(message);
  if (type == "text") return ReadText(block, path, part);
  if (type == "image" && source["type"].text == "base64") {
    part.mutable_image()->set_url(DataUrl(source["media_type"].text, source["data"].text));
  } else if (type == "image" && source["type"].text == "url") {
    part.mutable_image()->set_url(source["url"].text);
  } else {
    SetOpaque(block, kFormat, *part.mutable_opaque());
    part.mutable_opaque()->set_reasoning(type == "thinking" || type == "redacted_thinking");
  }
  if (part.has_image())
    KeepExtra(Rest(block, {"type", "source.type", "source.media_type", "source.data", "source.url"}), kFormat, part);
  return absl::OkStatus();
}

absl::Status ReadContent(const Json& content, const std::string& path, v1::Message& message) {
  if (content.is_string()) {
    message.add_parts()->set_text(content.text);
  } else if (!content.is_array() && !content.is_null()) {
    return Invalid(path, ": must be a string or an array of blocks");
  }
  for (size_t i = 0; i < content.items.size(); ++i)
    RETURN_IF_ERROR(ReadBlock(content.items[i], absl::StrCat(path, "[", i, "]"), message));
  return absl::OkStatus();
}

// The members of a response describe the call, and requests refuse them.
Json RestOfMessage(const Json& item) {
  const bool response = item["type"].text == "message" || !item["stop_reason"].is_null() || !item["usage"].is_null();
  return response ? Json::Object() : Rest(item, {"role", "content"});
}

// Without its stop reason, a paused reply is known by the work that it ends in.
bool IsPaused(const Json& reply) {
  const std::string& reason = reply["stop_reason"].text;
  if (!reason.empty() || reply["content"].items.empty()) return reason == "pause_turn" || reason == "compaction";
  const std::string& last = reply["content"].items.back()["type"].text;
  return last.ends_with("_tool_use") || last.ends_with("_tool_result") || last == "compaction";
}

// A result's extra has the members of its message, and under "content" those of its block.
absl::Status ReadWithResults(const Json& item, std::vector<Received>& messages) {
  const Json& content = item["content"];
  Received request;
  request.message.set_role(v1::ROLE_USER);
  for (size_t i = 0; i < content.items.size(); ++i) {
    const Json& block = content.items[i];
    const std::string path = absl::StrCat(".content[", i, "]");
    if (block["type"].text != "tool_result") {
      request.blocks.push_back(i);
      RETURN_IF_ERROR(ReadBlock(block, path, request.message));
      continue;
    }
    v1::Message& result = messages.emplace_back(Received{.blocks = {i}}).message;
    result.set_role(v1::ROLE_TOOL);
    result.set_is_error(block["is_error"].text == "true");
    ASSIGN_OR_RETURN(*result.mutable_tool_call_id(), RequiredText(block, "tool_use_id", path));
    RETURN_IF_ERROR(ReadContent(block["content"], path + ".content", result));
    Json rest = RestOfMessage(item);
    if (Json own = Rest(block, {"type", "tool_use_id", "content", "is_error"}); !own.items.empty())
      rest.Add("content", std::move(own));
    KeepExtra(std::move(rest), kFormat, result);
  }
  if (!request.blocks.empty()) messages.push_back(std::move(request));
  return absl::OkStatus();
}

Json WriteImage(const v1::Image& image) {
  const std::optional<InlineData> data = ReadDataUrl(image.url());
  return std::move(
      Strings({{"type", "image"}})
          .Add("source", data ? Strings({{"type", "base64"}, {"media_type", data->type}, {"data", data->base64}})
                              : Strings({{"type", "url"}, {"url", image.url()}})));
}

Json WriteBlocks(const v1::Message& message) {
  Json blocks = Json::Array();
  const auto part = [&](const v1::Part& each) {
    Json block = each.has_text()    ? Strings({{"type", "text"}, {"text", each.text()}})
                 : each.has_image() ? WriteImage(each.image())
                                    : OpaqueIn(kFormat, each.opaque());
    if (!block.is_null()) AddExtra(kFormat, each.extra(), blocks.items.emplace_back(std::move(block)));
  };
  const auto call = [&](const v1::ToolCall& each) {
    Json& block = blocks.items.emplace_back(Strings({{"type", "tool_use"}, {"id", each.id()}, {"name", each.name()}}));
    AddExtra(kFormat, each.extra(), block.Add("input", ArgumentsObject(each.arguments_json())));
  };
  InOrder(message, part, call);
  if (message.role() != v1::ROLE_TOOL) return blocks;

  Json result = Strings({{"type", "tool_result"}, {"tool_use_id", message.tool_call_id()}});
  const bool plain = message.parts_size() == 1 && message.parts(0).has_text() && !message.parts(0).has_extra();
  if (!blocks.items.empty()) result.Add("content", plain ? Json::String(message.parts(0).text()) : std::move(blocks));
  if (message.is_error()) result.Add("is_error", Json::Bool(true));
  AddMembers(OpaqueIn(kFormat, message.extra())["content"], result);
  return ArrayOfOne(std::move(result));
}

absl::string_view RoleOf(const v1::Message& message) {
  return RoleName(message.role() == v1::ROLE_TOOL ? v1::ROLE_USER : message.role());
}

Json WriteTool(const v1::Tool& tool, const Model& model) {
  if (Json native = OpaqueIn(kFormat, tool.native()); !native.is_null()) return native;
  Json json = Strings({{"name", model.NameOf(tool.name())}});
  if (!tool.description().empty()) json.Add("description", Json::String(tool.description()));
  auto [schema, strict] = FitParameters(tool, model);
  json.Add("input_schema", std::move(schema));
  if (strict && model.facts->schema_support() == v1::SCHEMA_SUPPORT_NATIVE) json.Add("strict", Json::Bool(true));
  AddExtra(kFormat, tool.extra(), json);
  return json;
}

void MarkLast(const Params& params, Json& blocks) {
  const auto last = std::find_if(blocks.items.rbegin(), blocks.items.rend(), TakesMarker);
  if (last != blocks.items.rend() && (*last)["cache_control"].is_null()) AddCacheControl(params, *last);
}

class Messages : public Dialect {
 public:
  absl::Status Unwrap(const Json& json, Delivery& delivery) const override {
    if (!json["usage"].is_null()) delivery.usage = json["usage"];
    const bool request = json["messages"].is_array();
    if (request && !json["system"].is_null()) delivery.Add(Spoken("system", json["system"]));
    for (const Json& item : request ? json["messages"].values() : absl::MakeConstSpan(&json, 1)) delivery.Add(item);
    return absl::OkStatus();
  }

  absl::Status Read(const Json& item, std::vector<Received>& messages) const override {
    ASSIGN_OR_RETURN(const v1::Role role, ReadRole(item, "user, assistant or system"));
    const Json& content = item["content"];
    // A system message may only change a setting.
    if ((content.is_null() && role != v1::ROLE_SYSTEM) || !item["tool_calls"].is_null())
      return Invalid(": an Anthropic message has all of its blocks in content; is turn.format right?");
    if (role == v1::ROLE_USER && content.is_array() &&
        std::ranges::any_of(content.items, [](const Json& block) { return block["type"].text == "tool_result"; }))
      return ReadWithResults(item, messages);
    v1::Message& message = messages.emplace_back().message;
    message.set_role(role);
    message.set_unfinished(role == v1::ROLE_ASSISTANT && IsPaused(item));
    KeepExtra(RestOfMessage(item), kFormat, message);
    return ReadContent(content, ".content", message);
  }

  std::vector<Json> Write(const v1::Message& message) const override {
    Json item = Spoken(RoleOf(message), WriteBlocks(message));
    AddExtra(kFormat, message.extra(), item);
    return {std::move(item)};
  }

  Json Serialize(const v1::Message& message, const Model& /*model*/) const override { return WriteBlocks(message); }

  absl::StatusOr<Json> Request(const Prompt& prompt, const Model& model, const Params& params) const override {
    Json body = Strings({{"model", model.name}});
    Json tools = Json::Array();
    for (const v1::Tool* tool : prompt.tools) tools.items.push_back(WriteTool(*tool, model));
    for (const v1::Tool* tool : prompt.deferred_tools)
      tools.items.emplace_back(WriteTool(*tool, model)).Set("defer_loading", Json::Bool(true));
    if (!prompt.deferred_tools.empty())
      tools.items.push_back(Strings({{"type", "tool_search_tool_bm25_20251119"}, {"name", "tool_search_tool_bm25"}}));
    if (!tools.items.empty()) {
      const auto last = std::find_if(tools.items.rbegin(), tools.items.rend(),
                                     [](const Json& tool) { return tool["defer_loading"].text != "true"; });
      if (prompt.messages.front()->role() != v1::ROLE_SYSTEM && !prompt.marks.empty() &&
          prompt.marks.size() < kMostMarks && last != tools.items.rend()) {
        AddCacheControl(params, *last);
      }
      body.Add("tools", std::move(tools));
    }
    if (prompt.forbids_calls && params.json["tools"].is_null()) body.Add("tool_choice", Strings({{"type", "none"}}));

    std::vector<Json> messages;
    for (size_t at = 0; at < prompt.messages.size(); ++at) {
      const v1::Message& message = *prompt.messages[at];
      Json blocks = Json::Array();
      if (!prompt.AddSerialized(at, blocks.items)) blocks = WriteBlocks(message);
      if (at == 0 && prompt.marks_shared) AddCacheControl(params, blocks.items.front());
      if (prompt.marks.contains(at)) MarkLast(params, blocks);
      if (at == 0 && message.role() == v1::ROLE_SYSTEM) {
        body.Add("system", std::move(blocks));
        continue;
      }
      if (messages.empty() || messages.back()["role"].text != RoleOf(message) || message.role() == v1::ROLE_SYSTEM) {
        messages.push_back(Spoken(RoleOf(message), std::move(blocks)));
      } else {
        std::ranges::move(blocks.items, std::back_inserter(messages.back().Find("content")->items));
      }
      AddExtra(kFormat, message.extra(), messages.back());
    }
    body.Add("messages", ArrayOf(std::move(messages)));
    if (params.output_limit == 0)
      body.Add("max_tokens", Json::Number(prompt.output_tokens > 0 ? prompt.output_tokens : kUsualOutput));
    if (!prompt.schema.is_null() && HasFieldFor(prompt.schema, model)) {
      const Json schema = FitReplySchema(prompt.schema, model).schema;
      body.Add("output_config", Wrapped("format", Strings({{"type", "json_schema"}}).Add("schema", schema)));
    }
    return body;
  }
};

}  // namespace

const Dialect& Anthropic() {
  static const Messages kDialect;
  return kDialect;
}

}  // namespace contextd
