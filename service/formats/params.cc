#include "service/formats/params.h"

#include <limits>

#include "absl/container/flat_hash_set.h"
#include "retrieval/base/status.h"

namespace contextd {
namespace {

absl::Status ReadOutputLimit(const Json& value, Params& params) {
  if (params.output_limit != 0) return Invalid("params_json: set max_tokens or max_completion_tokens, not both");
  const int64_t limit = value.AsInteger().value_or(0);
  if (limit <= 0 || limit > std::numeric_limits<int>::max()) {
    return Invalid("params_json.", value.key, ": must be a positive whole number");
  }
  params.output_limit = static_cast<int>(limit);
  return absl::OkStatus();
}

absl::Status ReadToolChoice(const Json& choice, Params& params) {
  if (choice.text == "auto" || choice.text == "none") return absl::OkStatus();
  params.needs_a_tool = true;
  if (choice["function"]["name"].is_string()) params.forced_tools.push_back(choice["function"]["name"].text);
  for (const Json& tool : choice["allowed_tools"]["tools"].items)
    params.forced_tools.push_back(tool["function"]["name"].text);
  if (choice.text == "required" || !params.forced_tools.empty()) return absl::OkStatus();
  return Invalid(
      R"(params_json.tool_choice: must be "auto", "none", "required" or {"type":"function","function":{"name":…}})");
}

}  // namespace

absl::StatusOr<Params> ReadParams(absl::string_view params_json, absl::string_view model) {
  Params params;
  if (params_json.empty()) return params;
  ASSIGN_OR_RETURN(const Json json, Within("params_json", Json::Parse(params_json)));
  if (!json.is_object()) return Invalid("params_json: must be a JSON object");
  absl::flat_hash_set<absl::string_view> seen;
  for (const Json& param : json.items) {
    const std::string& key = param.key;
    if (!seen.insert(key).second) return Invalid("params_json.", key, ": is given twice");
    if (param.is_null() || (key == "model" && param.text == model)) continue;
    if (key == "model") return Invalid("params_json.model: clashes with the request's model, \"", model, "\"");
    if (key == "messages") return Invalid("params_json.messages: contextd writes these; send them in turn");
    if (key == "tools" || key == "functions" || key == "function_call") {
      return Invalid("params_json.", key, ": contextd writes the tools; put them in the agent's tools_json");
    }
    if (key == "max_tokens" || key == "max_completion_tokens") RETURN_IF_ERROR(ReadOutputLimit(param, params));
    if (key == "tool_choice") RETURN_IF_ERROR(ReadToolChoice(param, params));
    params.shapes_reply |= key == "response_format";
    if (key == "response_format" && param["json_schema"].is_object()) params.schema = param["json_schema"].Dump();
    params.json.items.push_back(param);
  }
  return params;
}

}  // namespace contextd
