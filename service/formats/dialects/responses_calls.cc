#include "service/formats/dialects/responses_calls.h"

#include <algorithm>
#include <array>

#include "absl/strings/strip.h"
#include "memory/session/message.h"

namespace contextd {
namespace {

constexpr v1::Format kFormat = v1::FORMAT_OPENAI_RESPONSES;
// The members that identify an item or tell its state.
constexpr auto kEnvelope =
    std::to_array<absl::string_view>({"type", "id", "call_id", "approval_request_id", "name", "namespace", "status",
                                      "execution", "caller", "server_label", "created_by"});

// The one member that has a call's arguments. Of other kinds, all outside the envelope do.
absl::string_view PayloadOf(absl::string_view type) {
  if (type == "apply_patch_call") return "operation";
  if (type == "shell_call" || type == "local_shell_call") return "action";
  return type == "tool_search_call" ? "arguments" : "";
}

Json EnvelopeOf(Json item) {
  std::erase_if(item.items, [](const Json& member) {
    return std::ranges::count(kEnvelope, member.key) == 0 || member.key == "created_by";
  });
  return item;
}

bool IsAnsweredByBackend(const Json& item) { return item["execution"].text != "server"; }

// Each command's two streams are two parts. How it ended stays in the extra, even if the text is shortened.
void ReadShellOutput(Json& rest, v1::Message& result) {
  for (Json& command : rest.Find("output")->items) {
    for (const char* stream : {"stdout", "stderr"}) result.add_parts()->set_text(command[stream].text);
    if (command["outcome"]["exit_code"].text != "0") result.set_is_error(true);
    command = Rest(command, {"stdout", "stderr", "created_by"});
  }
}

void WriteShellOutput(const v1::Message& result, Json& commands) {
  const bool whole = result.parts_size() == 2 * std::ssize(commands.items);
  int at = 0;
  for (Json& command : commands.items) {
    for (const char* stream : {"stdout", "stderr"}) {
      command.Add(stream, Json::String(whole ? result.parts(at).text() : at == 0 ? TextOf(result) : ""));
      ++at;
    }
  }
}

}  // namespace

bool IsCallItem(const Json& item) {
  const std::string& type = item["type"].text;
  return type == "function_call" || type == "mcp_approval_request" ||
         (type.ends_with("_call") && !item["call_id"].is_null() && IsAnsweredByBackend(item));
}

absl::Status ReadCallItem(const Json& item, v1::ToolCall& call) {
  const std::string& type = item["type"].text;
  ASSIGN_OR_RETURN(*call.mutable_id(), RequiredText(item, type == "mcp_approval_request" ? "id" : "call_id"));
  if (type == "function_call") {
    ASSIGN_OR_RETURN(*call.mutable_name(), RequiredText(item, "name"));
    ASSIGN_OR_RETURN(*call.mutable_arguments_json(), OptionalText(item, "arguments"));
    KeepExtra(Rest(item, {"type", "call_id", "name", "arguments", "parsed_arguments", "created_by"}), kFormat, call);
    return absl::OkStatus();
  }
  call.set_type(type);
  call.set_name(item["name"].is_string() ? item["name"].text : std::string(absl::StripSuffix(type, "_call")));
  const absl::string_view payload = PayloadOf(type);
  if (!payload.empty() && !item[payload].is_object()) return Invalid(".", payload, ": must be an object");
  call.set_arguments_json((payload.empty() ? Rest(item, kEnvelope) : item[payload]).Dump());
  KeepExtra(payload.empty() ? EnvelopeOf(item) : Rest(item, {payload, "created_by"}), kFormat, call);
  return absl::OkStatus();
}

Json WriteCallItem(const v1::ToolCall& call) {
  if (call.type().empty() || call.extra().format() != kFormat) {
    Json item = Strings({{"type", "function_call"},
                         {"call_id", call.id()},
                         {"name", call.name()},
                         {"arguments", call.arguments_json()}});
    AddExtra(kFormat, call.extra(), item);
    return item;
  }
  Json item = OpaqueIn(kFormat, call.extra());
  if (Json* name = item.Find("name"); name != nullptr) name->text = call.name();
  Json arguments = ArgumentsObject(call.arguments_json());
  const absl::string_view payload = PayloadOf(call.type());
  AddMembers(payload.empty() ? std::move(arguments) : Wrapped(payload, std::move(arguments)), item);
  return item;
}

bool IsResultItem(const Json& item) {
  const std::string& type = item["type"].text;
  if (type == "function_call_output" || type == "local_shell_call_output" || type == "mcp_approval_response")
    return true;
  return (type.ends_with("_call_output") || type == "tool_search_output") && !item["call_id"].is_null() &&
         IsAnsweredByBackend(item);
}

bool HoldsContent(absl::string_view result_type) {
  return result_type.empty() || result_type == "function_call_output" || result_type == "custom_tool_call_output" ||
         result_type == "apply_patch_call_output" || result_type == "local_shell_call_output";
}

absl::Status ReadResultItem(const Json& item, v1::Message& result) {
  const std::string& type = item["type"].text;
  const bool by_own_id = type == "local_shell_call_output" && item["call_id"].is_null();
  result.set_role(v1::ROLE_TOOL);
  ASSIGN_OR_RETURN(*result.mutable_tool_call_id(),
                   RequiredText(item, type == "mcp_approval_response" ? "approval_request_id"
                                      : by_own_id                     ? "id"
                                                                      : "call_id"));
  result.set_is_error(item["status"].text == "failed");
  Json rest = Rest(item, {"created_by"});
  if (type == "function_call_output") {
    rest = Rest(rest, {"type", "call_id", "output"});
  } else if (HoldsContent(type)) {
    rest.Remove("output");
  } else if (type == "shell_call_output" && !item["output"].items.empty() && item["output"].is_array()) {
    ReadShellOutput(rest, result);
  } else if (item["output"]["image_url"].is_string()) {
    result.add_parts()->mutable_image()->set_url(item["output"]["image_url"].text);
    rest.Find("output")->Remove("image_url");
  } else {
    result.add_parts()->set_text(Rest(item, kEnvelope).Dump());
    rest = EnvelopeOf(std::move(rest));
  }
  KeepExtra(std::move(rest), kFormat, result);
  return absl::OkStatus();
}

Json WriteResultItem(const v1::Message& result, Json content) {
  Json extra = OpaqueIn(kFormat, result.extra());
  if (extra["type"].is_null()) {
    Json item = Strings({{"type", "function_call_output"}, {"call_id", result.tool_call_id()}});
    AddMembers(std::move(extra), item.Add("output", std::move(content)));
    return item;
  }
  Json* output = extra.Find("output");
  if (extra["type"].text == "custom_tool_call_output") {
    extra.Set("output", std::move(content));
  } else if (HoldsContent(extra["type"].text)) {
    if (!result.parts().empty()) extra.Set("output", Json::String(TextOf(result)));
  } else if (output == nullptr) {
    AddMembers(Json::Parse(TextOf(result)).value_or(Json{}), extra);
  } else if (output->is_array()) {
    WriteShellOutput(result, *output);
  } else if (!result.parts().empty()) {
    output->Set("image_url", Json::String(result.parts(0).image().url()));
  }
  return extra;
}

}  // namespace contextd
