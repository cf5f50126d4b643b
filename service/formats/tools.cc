#include "service/formats/tools.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "retrieval/base/status.h"
#include "retrieval/text/json.h"
#include "retrieval/text/unicode.h"

namespace contextd {
namespace {

constexpr size_t kMostTools = 5000;

absl::StatusOr<v1::Tool> ReadTool(const Json& entry) {
  const Json& json = entry["function"].is_object() ? entry["function"] : entry;
  if (!json["name"].is_string()) return Invalid("a tool needs a name; only function tools are supported");
  v1::Tool tool;
  tool.set_name(json["name"].text);
  if (!IsPortable(tool.name(), kLongestName)) {
    return Invalid("the name \"", Prefix(tool.name(), 100), "\" must be 1 to 64 letters, digits, _ or -");
  }
  if (!json["description"].is_string() && !json["description"].is_null())
    return Invalid("description must be a string");
  tool.set_description(json["description"].text);
  for (const char* spelling : {"parameters", "input_schema", "inputSchema"}) {
    if (json[spelling].is_null()) continue;
    if (!json[spelling].is_object()) return Invalid(spelling, " must be a JSON Schema object");
    tool.set_parameters_json(json[spelling].Dump());
  }
  if (json["strict"].type == Json::Type::kBool) tool.set_strict(json["strict"].text == "true");
  return tool;
}

}  // namespace

absl::StatusOr<std::vector<v1::Tool>> ReadTools(absl::string_view tools_json) {
  std::vector<v1::Tool> tools;
  if (tools_json.empty()) return tools;
  ASSIGN_OR_RETURN(const Json json, Within("agent.tools_json", Json::Parse(tools_json)));
  if (!json.is_array() && !json.is_null()) return Invalid("agent.tools_json: must be an array of tools");
  if (json.items.size() > kMostTools) return Invalid("agent.tools_json: more than ", Grouped(kMostTools), " tools");
  for (const Json& entry : json.items) {
    ASSIGN_OR_RETURN(v1::Tool tool, Within(absl::StrCat("agent.tools_json[", tools.size(), "]"), ReadTool(entry)));
    tools.push_back(std::move(tool));
  }
  std::ranges::sort(tools, {}, &v1::Tool::name);
  if (const auto twin = std::ranges::adjacent_find(tools, {}, &v1::Tool::name); twin != tools.end()) {
    return Invalid("agent.tools_json: two tools are named \"", twin->name(), "\"");
  }
  return tools;
}

bool IsPortable(absl::string_view text, size_t longest) {
  return !text.empty() && text.size() <= longest &&
         std::ranges::all_of(text, [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; });
}

}  // namespace contextd
