#include "service/formats/tools.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "base/json.h"
#include "base/status.h"
#include "base/unicode.h"
#include "service/formats/dialects/dialect.h"
#include "service/formats/dialects/gemini_spelling.h"
#include "service/formats/schema.h"

namespace contextd {
namespace {

constexpr size_t kMostTools = 5000;
constexpr size_t kLongestGivenName = 256;
// A custom tool takes free text. In another format it is a function that takes this.
constexpr const char* kFreeText = R"({"type":"object","properties":{"input":{"type":"string"}},"required":["input"]})";

// Unspecified for MCP, whose further members no provider reads.
v1::Format FormatOf(const Json& entry) {
  const std::string& type = entry["type"].text;
  if (entry["function"].is_object() || entry["custom"].is_object()) return v1::FORMAT_OPENAI_CHAT;
  // Anthropic's own tools have a dated type, such as "bash_20250124".
  if (!entry["input_schema"].is_null() || (!type.empty() && absl::ascii_isdigit(type.back())))
    return v1::FORMAT_ANTHROPIC;
  if (!type.empty()) return v1::FORMAT_OPENAI_RESPONSES;
  return entry["inputSchema"].is_null() ? v1::FORMAT_GEMINI : v1::FORMAT_UNSPECIFIED;
}

void KeepRest(const Json& entry, v1::Tool& tool) {
  const v1::Format format = FormatOf(entry);
  const std::string& type = entry["type"].text;
  if (format == v1::FORMAT_UNSPECIFIED) return;
  tool.set_deferred(entry["defer_loading"].text == "true");
  if (!type.empty() && type != "function" && entry["input_schema"].is_null() && !entry["function"].is_object()) {
    SetOpaque(entry, format, *tool.mutable_native());
    if (type == "custom") tool.set_parameters_json(kFreeText);
    return;
  }
  KeepExtra(Rest(format == v1::FORMAT_GEMINI ? InCamelCase(entry) : entry,
                 {"type", "name", "description", "parameters", "input_schema", "parametersJsonSchema", "strict",
                  "function.name", "function.description", "function.parameters", "function.strict"}),
            format, tool);
}

absl::StatusOr<v1::Tool> ReadTool(const Json& entry) {
  const Json& json = entry["function"].is_object() ? entry["function"]
                     : entry["custom"].is_object() ? entry["custom"]
                                                   : entry;
  if (!json["name"].is_string())
    return Invalid("a tool needs a name; one that the provider runs, such as web search, goes in params_json.tools");
  v1::Tool tool;
  tool.set_name(json["name"].text);
  if (tool.name().empty() || tool.name().size() > kLongestGivenName ||
      std::ranges::any_of(tool.name(), absl::ascii_iscntrl))
    return Invalid("the name ", Quoted(Prefix(tool.name(), 100)), " must be 1 to 256 bytes, on one line");
  if (!json["description"].is_string() && !json["description"].is_null())
    return Invalid("description must be a string");
  tool.set_description(json["description"].text);
  for (const char* spelling : {"parameters", "inputSchema", "parametersJsonSchema"}) {
    Json schema = Member(json, spelling);
    if (schema.is_null()) continue;
    if (!schema.is_object()) return Invalid(schema.key, " must be a JSON Schema object");
    if (schema["type"].text == "OBJECT") FromGeminiSchema(schema);
    tool.set_parameters_json(schema.Dump());
  }
  KeepRest(entry, tool);
  if (json["strict"].type == Json::Type::kBool) tool.set_strict(json["strict"].text == "true");
  if (const Json& hint = json["annotations"]["readOnlyHint"]; hint.type == Json::Type::kBool)
    tool.set_read_only(hint.text == "true");
  return tool;
}

}  // namespace

absl::StatusOr<std::vector<v1::Tool>> ReadTools(absl::string_view tools_json) {
  std::vector<v1::Tool> tools;
  if (tools_json.empty()) return tools;
  ASSIGN_OR_RETURN(const Json json, Within("agent.tools_json", Json::Parse(tools_json)));
  const Json& list = json["tools"].is_array() ? json["tools"] : json;  // As MCP lists them.
  if (!list.is_array() && !list.is_null()) return Invalid("agent.tools_json: must be an array of tools");
  for (const Json& entry : list.items) {
    const Json& group = Member(entry, "functionDeclarations");
    for (const Json& each : group.is_array() ? absl::MakeConstSpan(group.items) : absl::MakeConstSpan(&entry, 1)) {
      if (tools.size() == kMostTools) return Invalid("agent.tools_json: more than ", Grouped(kMostTools), " tools");
      ASSIGN_OR_RETURN(v1::Tool tool, Within(absl::StrCat("agent.tools_json[", tools.size(), "]"), ReadTool(each)));
      tools.push_back(std::move(tool));
    }
  }
  absl::flat_hash_set<absl::string_view> names;
  for (const v1::Tool& tool : tools) {
    if (!names.insert(tool.name()).second)
      return Invalid("agent.tools_json: two tools are named \"", tool.name(), "\"");
  }
  return tools;
}

bool IsDeferred(const v1::Tool& tool, const Model& model) {
  return tool.deferred() && model.format == (tool.has_native() ? tool.native() : tool.extra()).format();
}

}  // namespace contextd
