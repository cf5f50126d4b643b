#include "service/formats/params.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/time/time.h"
#include "base/status.h"
#include "service/formats/dialects/gemini_spelling.h"

namespace contextd {
namespace {

constexpr int64_t kLargestLimit = 1'000'000'000;
constexpr int kHour = 3600;

// Where one format keeps what contextd must know. Paths have their steps joined by dots.
struct Places {
  std::vector<absl::string_view> written;
  std::vector<absl::string_view> output_limits;
  std::vector<absl::string_view> reply_formats;
  std::vector<absl::string_view> schemas;
};

const Places& PlacesOf(v1::Format format) {
  static const auto* const kPlaces = new std::array<Places, 4>{{
      {{"messages"}, {"max_tokens", "max_completion_tokens"}, {"response_format"}, {"response_format.json_schema"}},
      {{"input", "instructions", "previous_response_id", "conversation"},
       {"max_output_tokens"},
       {"text.format"},
       {"text.format.schema"}},
      {{"messages", "system"},
       {"max_tokens"},
       {"output_config.format", "output_format"},
       {"output_config.format.schema", "output_format.schema"}},
      {{"contents", "systemInstruction", "cachedContent"},
       {"generationConfig.maxOutputTokens"},
       {"generationConfig.responseMimeType", "generationConfig.responseSchema", "generationConfig.responseJsonSchema"},
       {"generationConfig.responseSchema", "generationConfig.responseJsonSchema"}},
  }};
  return kPlaces->at(std::max<int>(format, v1::FORMAT_OPENAI_CHAT) - 1);
}

const Json& At(const Json& json, absl::string_view path) {
  const size_t dot = path.find('.');
  return dot == absl::string_view::npos ? json[path] : At(json[path.substr(0, dot)], path.substr(dot + 1));
}

void RemoveAt(Json& json, absl::string_view path) {
  const size_t dot = path.find('.');
  if (dot == absl::string_view::npos) return json.Remove(path);
  for (Json& member : json.items) {
    if (member.key == path.substr(0, dot)) RemoveAt(member, path.substr(dot + 1));
  }
}

absl::Status ReadOutputLimit(const Places& places, const Model& model, Params& params) {
  for (const absl::string_view path : {"max_tokens", "max_completion_tokens", "max_output_tokens", "maxTokens",
                                       "maxOutputTokens", "generationConfig.maxOutputTokens"}) {
    const Json& value = At(params.json, path);
    if (value.is_null()) continue;
    if (std::ranges::count(places.output_limits, path) == 0) {
      if (model.in_chat()) continue;  // Compatible servers have fields of their own.
      return Invalid("params_json.", path, ": this format spells it ", places.output_limits.front());
    }
    if (params.output_limit != 0) return Invalid("params_json: set max_tokens or max_completion_tokens, not both");
    const int64_t limit = value.AsInteger().value_or(0);
    if (limit <= 0 || limit > 2 * kLargestLimit)
      return Invalid("params_json.", path, ": must be a positive whole number");
    params.output_limit = static_cast<int>(limit);
  }
  return absl::OkStatus();
}

absl::Status ReadToolChoice(const Json& choice, const Model& model, Params& params) {
  const std::string& kind = choice.is_object() ? choice["type"].text : choice.text;
  const bool anthropic = model.format == v1::FORMAT_ANTHROPIC;
  if (choice.is_null()) return absl::OkStatus();
  if (anthropic && (!choice.is_object() || (kind != "auto" && kind != "none" && kind != "any" && kind != "tool")))
    return Invalid(R"(params_json.tool_choice: must be {"type":…} with "auto", "none", "any", or "tool" and a name)");
  if (kind == "auto" || kind == "none") return absl::OkStatus();
  const auto force = [&](const Json& tool) {
    const Json& inner = model.in_chat() ? tool[tool["type"].text == "custom" ? "custom" : "function"] : tool;
    const Json& name = inner["name"];
    const bool hosted = std::ranges::any_of(params.json["tools"].items, [&](const Json& each) {
      return each["name"].text == name.text || each["custom"]["name"].text == name.text;
    });
    if (name.is_string() && !hosted) params.forced_tools.push_back(name.text);
  };
  force(choice);
  for (const Json& tool : (model.in_chat() ? choice["allowed_tools"] : choice)["tools"].items) force(tool);
  params.needs_a_tool = !params.forced_tools.empty() || params.hosted_tools.empty();
  if (kind == "required" || kind == "any" || !params.forced_tools.empty() || !params.hosted_tools.empty())
    return absl::OkStatus();
  return Invalid(R"(params_json.tool_choice: must be "auto", "none", "required" or )",
                 model.in_chat() ? R"({"type":"function","function":{"name":…}})" : R"({"type":"function","name":…})");
}

absl::Status ReadTools(const Model& model, Params& params) {
  const Json& tools = params.json["tools"];
  const auto is_function = [](const Json& tool) {
    return !tool.is_object() || tool["type"].text == "function" || !tool["input_schema"].is_null() ||
           !tool["functionDeclarations"].is_null();
  };
  if (!tools.is_null() && (!tools.is_array() || tools.items.empty() || std::ranges::any_of(tools.items, is_function)))
    return Invalid("params_json.tools: contextd writes the tools; put them in the agent's tools_json");
  // The old `functions` are passed on as they are, like the provider's own tools.
  for (const char* key : {"tools", "functions"}) {
    if (!params.json[key].is_null()) params.hosted_tools += params.json[key].Dump();
  }
  const Json& calling = params.json["toolConfig"]["functionCallingConfig"];
  params.needs_a_tool = calling["mode"].text == "ANY";
  for (const Json& name : calling["allowedFunctionNames"].items) params.forced_tools.push_back(name.text);
  return ReadToolChoice(params.json["tool_choice"], model, params);
}

void ReadCaching(const Model& model, Params& params) {
  params.cache_seconds = LifetimeOf(params.json["prompt_cache_options"]);
  if (params.json["prompt_cache_retention"].text == "24h") params.cache_seconds = 24 * kHour;
  params.implicit_breakpoint = params.json["prompt_cache_options"]["mode"].text == "implicit";
  if (!model.takes_cache_control()) return;
  // It would be a fifth marker, so it only sets the lifetime of ours.
  params.cache_seconds = LifetimeOf(params.json["cache_control"]);
  params.json.Remove("cache_control");
  if (Json* tools = params.json.Find("tools"); tools != nullptr) {
    for (Json& tool : tools->items) {
      params.cache_seconds = std::max(params.cache_seconds, LifetimeOf(tool["cache_control"]));
      tool.Remove("cache_control");
    }
  }
}

// A choice names tools as the agent has them.
void UseSentNames(const Params& params, const Model& model, Json& choice) {
  if (choice.is_string() && (choice.key == "name" || choice.key.empty()) &&
      std::ranges::count(params.forced_tools, choice.text) > 0)
    choice.text = model.NameOf(choice.text);
  for (Json& inner : choice.items) UseSentNames(params, model, inner);
}

// Providers state no figures. These are what each effort seldom passes.
int TokensForEffort(absl::string_view effort) {
  constexpr int kMedium = 8192;
  if (effort == "none") return 0;
  if (effort == "minimal" || effort == "low") return kMedium / 2;
  if (effort == "xhigh" || effort == "max") return 4 * kMedium;
  return effort == "high" ? 2 * kMedium : kMedium;
}

void ReadThinking(const Json& json, const Model& model, Params& params) {
  const Json& gemini = json["generationConfig"]["thinkingConfig"];
  params.thinks = json["thinking"].is_object() && json["thinking"]["type"].text != "disabled";
  for (const Json* budget :
       {&json["thinking"]["budget_tokens"], &gemini["thinkingBudget"], &json["reasoning"]["max_tokens"]})
    params.thinking_tokens +=
        static_cast<int>(std::clamp<int64_t>(budget->AsInteger().value_or(0), 0, kLargestLimit / 4));
  const std::string asked = absl::AsciiStrToLower(
      absl::StrCat(json["reasoning"]["effort"].text, json["reasoning_effort"].text, gemini["thinkingLevel"].text));
  const bool on = params.thinks || model.facts->thinks() || !asked.empty() || json["enable_thinking"].text == "true" ||
                  json["reasoning"]["enabled"].text == "true" || gemini["thinkingBudget"].text == "-1";
  const bool off = json["thinking"]["type"].text == "disabled" || json["enable_thinking"].text == "false" ||
                   gemini["thinkingBudget"].text == "0";
  if (on && !off && params.thinking_tokens == 0)
    params.effort_tokens = TokensForEffort(asked.empty() ? json["output_config"]["effort"].text : asked);
}

// Fills the other fields from `json`. It goes on past an error, and returns the first.
absl::Status ReadMeaning(const Model& model, Params& params) {
  const Places& places = PlacesOf(model.format);
  absl::Status status = ReadOutputLimit(places, model, params);
  status.Update(ReadTools(model, params));
  ReadCaching(model, params);
  const Json& json = params.json;
  for (const absl::string_view path : places.reply_formats) {
    const Json& format = At(json, path);
    params.shapes_reply |= !format.is_null();
    params.structures_reply |= !format.is_null() && format["type"].text != "text" && format.text != "text/plain";
  }
  for (const absl::string_view path : places.schemas) {
    if (At(json, path).is_object()) params.schema = At(json, path).Dump();
  }
  ReadThinking(json, model, params);
  params.continues_last = json["continue_final_message"].text == "true";
  for (const char* key : {"tool_choice", "toolConfig"}) {
    if (Json* choice = params.json.Find(key); choice != nullptr) UseSentNames(params, model, *choice);
  }
  return status;
}

}  // namespace

int LifetimeOf(const Json& options) {
  constexpr absl::Duration kLongest = absl::Hours(24 * 365);
  absl::Duration lifetime;
  if (!options["ttl"].is_string() || !absl::ParseDuration(options["ttl"].text, &lifetime)) return 0;
  return static_cast<int>(absl::ToInt64Seconds(std::clamp(lifetime, absl::ZeroDuration(), kLongest)));
}

void AskForWholeReply(v1::Format format, Json& body) {
  std::vector<absl::string_view> paths = {"stream",
                                          "stream_options",
                                          "background",
                                          "n",
                                          "stop",
                                          "stop_sequences",
                                          "generationConfig.stopSequences",
                                          "generationConfig.candidateCount"};
  std::ranges::copy(PlacesOf(format).output_limits, std::back_inserter(paths));
  for (const absl::string_view path : paths) RemoveAt(body, path);
}

absl::StatusOr<Params> ReadParams(absl::string_view params_json, const Model& model) {
  Params params;
  if (params_json.empty()) return params;
  ASSIGN_OR_RETURN(Json json, Within("params_json", Json::Parse(params_json)));
  if (!json.is_object()) return Invalid("params_json: must be a JSON object");
  if (model.format == v1::FORMAT_GEMINI) json = InCamelCase(json);
  const Places& places = PlacesOf(model.format);
  absl::flat_hash_set<absl::string_view> seen;
  for (const Json& param : json.items) {
    const std::string& key = param.key;
    if (!seen.insert(key).second) return Invalid("params_json.", key, ": is given twice");
    if (param.is_null() || (key == "model" && param.text == model.name)) continue;
    if (key == "model") return Invalid("params_json.model: clashes with the request's model, \"", model.name, "\"");
    if (std::ranges::count(places.written, key) > 0)
      return Invalid("params_json.", key, ": contextd writes the prompt and the messages; send them in agent and turn");
    params.json.items.push_back(param);
  }
  RETURN_IF_ERROR(ReadMeaning(model, params));
  return params;
}

Params ReadAnyParams(Json json, const Model& model) {
  Params params{.json = model.format == v1::FORMAT_GEMINI ? InCamelCase(json) : std::move(json)};
  ReadMeaning(model, params).IgnoreError();
  return params;
}

}  // namespace contextd
