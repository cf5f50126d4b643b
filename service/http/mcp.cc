#include "service/http/mcp.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <array>

#include "base/status.h"
#include "base/yaml.h"
#include "contextd/v1/memory.pb.h"
#include "service/formats/dialects/dialect.h"

namespace contextd {
namespace {

constexpr absl::string_view kTools =
#include "service/http/mcp_tools.yaml.inc"
    ;

// Newest first.
constexpr auto kVersions = std::to_array<absl::string_view>({"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"});
constexpr int kNotJson = -32700;
constexpr int kNotARequest = -32600;
constexpr int kNoSuchMethod = -32601;
constexpr int kBadParams = -32602;

const Json& Tools() {
  static const Json* const kAll = new Json(ParseYaml(kTools).value());
  return *kAll;
}

// The RPC behind a tool, and its request.
std::pair<const char*, Json> RequestFor(const Mcp& mcp, const std::string& tool, Json arguments) {
  if (tool == "search_knowledge") return {"SearchKnowledge", std::move(arguments)};
  if (tool == "remember" || tool == "search_memory" || tool == "forget_subject" || tool == "read_page")
    arguments.Add("memory_namespace", Json::String(mcp.memory_namespace));
  if (tool == "remember") arguments = Wrapped("memory", std::move(arguments));
  arguments.Add("user_id", Json::String(mcp.user));
  return {tool == "remember"         ? "PutMemory"
          : tool == "search_memory"  ? "SearchMemories"
          : tool == "forget"         ? "DeleteMemory"
          : tool == "forget_subject" ? "ForgetSubject"
          : tool == "read_page"      ? "GetPage"
                                     : "GetOriginal",
          std::move(arguments)};
}

absl::StatusOr<std::string> Run(const Mcp& mcp, const Json& tool, const Json& given) {
  Json arguments = Rest(given, {});
  for (const Json& argument : arguments.items) {
    if (tool["inputSchema"]["properties"][argument.key].is_null())
      return Invalid(argument.key, ": the tool has no such argument");
  }
  const auto [name, json] = RequestFor(mcp, tool["name"].text, std::move(arguments));
  const Method& method = *FindMethod(name);
  const std::unique_ptr<Method::Message> request(method.request_prototype->New());
  const std::unique_ptr<Method::Message> reply(method.reply_prototype->New());
  RETURN_IF_ERROR(JsonToProto(json, *request));
  RETURN_IF_ERROR(mcp.call(method, *request, *reply));
  if (auto* page = dynamic_cast<v1::GetPageResponse*>(reply.get())) return page->text();
  google::protobuf::util::JsonPrintOptions names;
  names.preserve_proto_field_names = true;
  std::string text;
  if (!google::protobuf::util::MessageToJsonString(*reply, &text, names).ok())
    return absl::InternalError("cannot write JSON");
  return text;
}

Json Introduction(const std::string& wanted) {
  return Strings({{"protocolVersion", std::ranges::count(kVersions, wanted) > 0 ? wanted : kVersions.front()}})
      .Add("capabilities", Wrapped("tools", Json::Object()))
      .Add("serverInfo", Strings({{"name", "contextd"}, {"version", CONTEXTD_VERSION}}));
}

}  // namespace

std::optional<std::string> Mcp::Answer(absl::string_view message) const {
  const absl::StatusOr<Json> parsed = Json::Parse(message);
  const Json request = parsed.value_or(Json{});
  const auto reply = [&](absl::string_view key, Json value) {
    return Strings({{"jsonrpc", "2.0"}}).Add("id", request["id"]).Add(key, std::move(value)).Dump();
  };
  const auto error = [&](int code, absl::string_view text) {
    return reply("error", Strings({{"message", text}}).Add("code", Json::Number(code)));
  };
  if (!parsed.ok()) return error(kNotJson, parsed.status().message());
  if (!request.is_object()) return error(kNotARequest, "a message must be one JSON object");
  const std::string& method = request["method"].text;
  const Json& params = request["params"];
  if (request["id"].is_null() || method.empty()) return std::nullopt;
  if (method == "initialize") return reply("result", Introduction(params["protocolVersion"].text));
  if (method == "ping") return reply("result", Json::Object());
  if (method == "tools/list") return reply("result", Wrapped("tools", Tools()));
  if (method != "tools/call") return error(kNoSuchMethod, "there is no such method");
  const auto tool =
      std::ranges::find(Tools().items, params["name"].text, [](const Json& each) { return each["name"].text; });
  if (tool == Tools().items.end()) return error(kBadParams, "there is no such tool");
  const absl::StatusOr<std::string> text = Run(*this, *tool, params["arguments"]);
  return reply(
      "result",
      Wrapped("content", ArrayOfOne(Strings({{"type", "text"}, {"text", text.ok() ? *text : text.status().message()}})))
          .Add("isError", Json::Bool(!text.ok())));
}

}  // namespace contextd
