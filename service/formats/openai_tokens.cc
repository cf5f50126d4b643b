#include "service/formats/openai_tokens.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "retrieval/text/json.h"

namespace contextd {
namespace {

// Providers price audio by length and files by page, neither of which contextd reads.
constexpr int kOpaqueLeast = 1000;
constexpr int kOpaqueBytesPerToken = 100;
// References may loop or multiply, so a declaration follows only this many.
constexpr int kMostReferences = 64;

int ImageTokens(const v1::Image& image, const v1::ImageCost& cost) {
  const bool sized = image.width() > 0 && image.height() > 0;
  double width = sized ? image.width() : 2048;
  double height = sized ? image.height() : 768;
  if (cost.patch() > 0) {
    constexpr double kMostPatches = 1536;
    return static_cast<int>(
        std::ceil(std::min(std::ceil(width / 32) * std::ceil(height / 32), kMostPatches) * cost.patch()));
  }
  if (image.detail() == "low") return cost.base();
  const double scale = std::min({1.0, 2048 / std::max(width, height), 768 / std::min(width, height)});
  width = std::max(1.0, std::floor(width * scale));
  height = std::max(1.0, std::floor(height * scale));
  return cost.base() + (cost.tile() * static_cast<int>(std::ceil(width / 512) * std::ceil(height / 512)));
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
    const Json* target = &root_;
    for (const absl::string_view step : absl::StrSplit(pointer, '/')) target = step == "#" ? target : &(*target)[step];
    return Type(*target);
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
  const v1::ChatOverhead& overhead = model.facts->overhead();
  int tokens = overhead.message();
  if (!message.name().empty())
    tokens += model.counter.Count(message.name()) + (message.role() == v1::ROLE_TOOL ? 0 : 1);
  for (const v1::Part& part : message.parts()) {
    tokens += model.counter.Count(part.has_reasoning() ? part.reasoning() : part.text());
    if (part.has_image()) tokens += ImageTokens(part.image(), model.facts->image());
    if (part.has_opaque())
      tokens += std::max(kOpaqueLeast, static_cast<int>(part.opaque().json().size()) / kOpaqueBytesPerToken);
  }
  if (message.role() == v1::ROLE_ASSISTANT && std::ranges::any_of(message.parts(), &v1::Part::has_text)) {
    tokens += overhead.reply() + (message.tool_calls().empty() ? 0 : overhead.message());
  }
  for (const v1::ToolCall& call : message.tool_calls()) {
    tokens += overhead.call() + (message.tool_calls_size() > 1 ? overhead.parallel_call() : 0) +
              model.counter.Count(call.name()) + model.counter.Count(call.arguments_json());
  }
  return tokens;
}

bool IsCountedExactly(const v1::Message& message) {
  return message.tool_calls().empty() && std::ranges::all_of(message.parts(), &v1::Part::has_text);
}

int ToolTokens(const v1::Tool& tool, const Model& model) {
  const Json schema = Json::Parse(tool.parameters_json()).value_or(Json{});
  const bool takes_any =
      !schema["properties"].items.empty() || schema["$ref"].is_string() || schema["anyOf"].is_array();
  const std::string declaration =
      absl::StrCat(Comment(tool.description()), "type ", tool.name(), " = (",
                   takes_any ? "_: " + TypeWriter(schema).Type(schema) : "", ") => any;\n\n");
  return model.counter.Count(declaration) - (takes_any ? 1 : 0);
}

int ToolsOverhead(bool has_system, const Model& model) {
  return has_system ? model.facts->overhead().tools_with_system() : model.facts->overhead().tools();
}

}  // namespace contextd
