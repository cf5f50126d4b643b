#include "service/formats/tokens.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/json.h"
#include "memory/session/turn.h"
#include "service/formats/blocks.h"
#include "service/formats/dialects/dialect.h"
#include "service/formats/schema.h"
#include "service/formats/tools.h"

namespace contextd {
namespace {

// Providers price audio by length and files by page, neither of which contextd reads.
constexpr int kMediaLeast = 1000;
constexpr int kMediaBytesPerToken = 100;
// What a provider encrypted, such as reasoning or search results, is billed as the text inside.
constexpr int kEncryptedBytesPerToken = 4;
// A string this long with no space in it is encoded bytes.
constexpr size_t kEncodedFrom = 200;
// The provider supplies the definition of its own tools.
constexpr int kProvidersTool = 1000;
// References may loop or multiply, so a declaration follows only this many.
constexpr int kMostReferences = 64;

int ImageTokens(const v1::Image& image, const v1::ImageCost& cost) {
  const bool sized = image.width() > 0 && image.height() > 0;
  double width = sized ? image.width() : 2048;
  double height = sized ? image.height() : 768;
  if (cost.patch() > 0) {
    const double side = std::max(cost.patch_pixels(), 1);
    const double patches = sized ? std::ceil(width / side) * std::ceil(height / side) : cost.most_patches();
    return static_cast<int>(std::ceil(std::min<double>(patches, cost.most_patches()) * cost.patch()));
  }
  if (image.detail() == "low") return cost.base();
  const double scale = std::min({1.0, 2048 / std::max(width, height), 768 / std::min(width, height)});
  width = std::max(1.0, std::floor(width * scale));
  height = std::max(1.0, std::floor(height * scale));
  return cost.base() + (cost.tile() * static_cast<int>(std::ceil(width / 512) * std::ceil(height / 512)));
}

int ValueTokens(const Json& value, int bytes_per_token, const TokenCounter& counter) {
  const bool encoded = value.text.size() >= kEncodedFrom && std::ranges::all_of(value.text, absl::ascii_isgraph);
  int tokens = 1 + (encoded ? static_cast<int>(value.text.size()) / bytes_per_token : counter.Count(value.text));
  for (const Json& item : value.items) tokens += ValueTokens(item, bytes_per_token, counter);
  return tokens;
}

int OpaqueTokens(const v1::OpaquePart& part, bool from_model, const TokenCounter& counter) {
  Json json = Json::Parse(part.json()).value_or(Json{});
  // A signature stands for the whole thinking, of which the text may be only a summary.
  const int signature = static_cast<int>(json["signature"].text.size()) / kEncryptedBytesPerToken;
  json.Remove("signature");
  if (from_model ? json["inlineData"].is_null() && json["type"].text != "image_generation_call" : !IsMedia(json))
    return std::max(signature, ValueTokens(json, kEncryptedBytesPerToken, counter));
  return std::max(kMediaLeast, ValueTokens(json, kMediaBytesPerToken, counter));
}

int ExtraTokens(const v1::OpaquePart& extra, const TokenCounter& counter) {
  if (extra.json().empty()) return 0;
  if (extra.format() != v1::FORMAT_OPENAI_RESPONSES) return OpaqueTokens(extra, /*from_model=*/true, counter);
  // The model is not shown what only identifies an item.
  const Json rest = Rest(OpaqueIn(extra.format(), extra),
                         {"type", "id", "call_id", "name", "status", "phase", "annotations", "joins"});
  return rest.items.empty() ? 0 : ValueTokens(rest, kEncryptedBytesPerToken, counter);
}

int JsonTokens(const std::string& json, const Model& model) {
  return static_cast<int>(std::ceil(model.counter.Count(json) * std::max(model.facts->overhead().json_scale(), 1.0)));
}

int HostedTokens(const Params& params, const Model& model) {
  if (params.hosted_tools.empty()) return 0;
  int tokens = params.json["functions"].is_null() ? 0 : JsonTokens(params.json["functions"].Dump(), model);
  for (const Json& tool : params.json["tools"].items)
    tokens += std::max(kProvidersTool, JsonTokens(tool.Dump(), model));
  return tokens;
}

std::string Comment(absl::string_view description) {
  return description.empty() ? "" : absl::StrCat("// ", absl::StripAsciiWhitespace(description), "\n");
}

class TypeWriter {
 public:
  explicit TypeWriter(const Json& root) : root_(root) {}

  std::string Type(const Json& schema) {
    if (schema["$ref"].is_string()) return Referenced(schema["$ref"].text);
    if (schema["enum"].is_array()) return Union(schema["enum"], [](const Json& value) { return value.Dump(); });
    for (const char* keyword : {"anyOf", "oneOf", "allOf"}) {
      if (schema[keyword].is_array()) return Union(schema[keyword], [&](const Json& option) { return Type(option); });
    }
    const Json& type = schema["type"];
    if (!type.is_array()) return Named(type.text, schema);
    absl::flat_hash_set<std::string> seen;  // Writing a repeated "object" again would double the work at each level.
    return Union(type, [&](const Json& name) { return seen.insert(name.text).second ? Named(name.text, schema) : ""; });
  }

 private:
  template <typename Write>
  static std::string Union(const Json& options, Write write) {
    std::string text;
    for (const Json& option : options.items) absl::StrAppend(&text, text.empty() ? "" : " | ", write(option));
    return text;
  }

  std::string Referenced(absl::string_view pointer) {
    if (++references_ > kMostReferences) return "any";
    const Json* target = ResolveReference(pointer, root_);
    return target != nullptr ? Type(*target) : "any";
  }

  std::string Named(const std::string& type, const Json& schema) {
    if (type == "array") return Type(schema["items"]) + "[]";
    if ((type == "object" || type.empty()) && !schema["properties"].items.empty()) return Object(schema);
    return type == "integer" ? "number" : type.empty() ? "any" : type;
  }

  std::string Object(const Json& schema) {
    absl::flat_hash_set<absl::string_view> required;
    for (const Json& name : schema["required"].items) required.insert(name.text);
    std::string text = "{\n";
    for (const Json& property : schema["properties"].items) {
      absl::StrAppend(&text, Comment(property["description"].text), property.key,
                      required.contains(property.key) ? "" : "?", ": ", Type(property), ",",
                      property["default"].is_null() ? "" : " // default: " + property["default"].Dump(), "\n");
    }
    return text + "}";
  }

  const Json& root_;
  int references_ = 0;
};

}  // namespace

int MessageTokens(const v1::Message& message, const Model& model) {
  return TextTokens(message, model.counter) + TokensBesideText(message, model);
}

int TokensBesideText(const v1::Message& message, const Model& model) {
  const v1::ChatOverhead& overhead = model.facts->overhead();
  int tokens = overhead.message() + ExtraTokens(message.extra(), model.counter);
  if (!message.name().empty())
    tokens += model.counter.Count(message.name()) + (message.role() == v1::ROLE_TOOL ? 0 : 1);
  for (const v1::Part& part : message.parts()) {
    if (part.has_reasoning()) tokens += model.counter.Count(part.reasoning());
    if (part.has_image()) tokens += ImageTokens(part.image(), model.facts->image());
    if (part.has_opaque()) tokens += OpaqueTokens(part.opaque(), message.role() == v1::ROLE_ASSISTANT, model.counter);
    if (!part.has_reasoning()) tokens += ExtraTokens(part.extra(), model.counter);
  }
  if (message.role() == v1::ROLE_ASSISTANT && std::ranges::any_of(message.parts(), &v1::Part::has_text)) {
    tokens += overhead.reply() + (message.tool_calls().empty() ? 0 : overhead.message());
  }
  for (const v1::ToolCall& call : message.tool_calls()) {
    tokens += overhead.call() + (message.tool_calls_size() > 1 ? overhead.parallel_call() : 0) +
              ExtraTokens(call.extra(), model.counter);
  }
  return tokens;
}

bool IsCountedExactly(const v1::Message& message) {
  return message.tool_calls().empty() && !message.has_extra() &&
         std::ranges::all_of(message.parts(),
                             [](const v1::Part& part) { return part.has_text() && !part.has_extra(); });
}

int ToolTokens(const v1::Tool& tool, const Model& model) {
  if (IsDeferred(tool, model)) return 0;
  if (tool.has_native() && tool.native().format() != v1::FORMAT_ANTHROPIC && model.Reads(tool.native()))
    return JsonTokens(tool.native().json(), model);
  const int further = tool.has_extra() && model.Reads(tool.extra()) ? JsonTokens(tool.extra().json(), model) : 0;
  Json schema = Json::Parse(tool.parameters_json()).value_or(Json{});
  if (model.format == v1::FORMAT_GEMINI) schema = WithoutReferences(schema).value_or(schema);
  if (model.facts->overhead().json_scale() > 0) {
    const Json json = Strings({{"name", tool.name()}, {"description", tool.description()}});
    return JsonTokens(json.Dump() + schema.Dump(), model) + further +
           (tool.native().format() == v1::FORMAT_ANTHROPIC ? kProvidersTool : 0);
  }
  const bool takes_any =
      !schema["properties"].items.empty() || schema["$ref"].is_string() || schema["anyOf"].is_array();
  const std::string declaration =
      absl::StrCat(Comment(tool.description()), "type ", tool.name(), " = (",
                   takes_any ? "_: " + TypeWriter(schema).Type(schema) : "", ") => any;\n\n");
  return model.counter.Count(declaration) + further - (takes_any ? 1 : 0);
}

int ToolsOverhead(bool has_system, const Model& model) {
  return has_system ? model.facts->overhead().tools_with_system() : model.facts->overhead().tools();
}

int OptionTokens(const Params& params, const std::string& schema, const Model& model) {
  const v1::ChatOverhead& overhead = model.facts->overhead();
  return (schema.empty() ? 0 : overhead.schema() + JsonTokens(schema, model)) + HostedTokens(params, model) +
         (params.needs_a_tool ? overhead.forced_call() : 0) + (params.thinks ? overhead.thinking() : 0);
}

}  // namespace contextd
