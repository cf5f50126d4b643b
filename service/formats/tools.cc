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

absl::StatusOr<v1::Tool> ReadTool(const Json& entry) {
  const Json& json = entry["function"].is_object() ? entry["function"] : entry;
  if (!json["name"].is_string())
    return Invalid("a tool needs a name; one that the provider runs, such as web search, goes in params_json.tools");
  v1::Tool tool;
  tool.set_name(json["name"].text);
  if (!IsPortable(tool.name(), kLongestName)) {
    return Invalid("the name \"", Prefix(tool.name(), 100), "\" must be 1 to 64 letters, digits, _ or -");
  }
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
  // Anthropic's own tools have a dated type, such as "bash_20250124".
  if (const std::string& type = json["type"].text; !type.empty() && absl::ascii_isdigit(type.back()))
    SetOpaque(json, v1::FORMAT_ANTHROPIC, *tool.mutable_native());
  if (json["strict"].type == Json::Type::kBool) tool.set_strict(json["strict"].text == "true");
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

bool IsPortable(absl::string_view text, size_t longest) {
  return !text.empty() && text.size() <= longest &&
         std::ranges::all_of(text, [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; });
}

}  // namespace contextd
