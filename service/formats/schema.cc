#include "service/formats/schema.h"

#include <algorithm>
#include <array>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "service/formats/dialects/gemini_spelling.h"

namespace contextd {
namespace {

constexpr size_t kLongestSchema = 256 << 10;
constexpr size_t kDeepestReferences = 16;
constexpr auto kTypes =
    std::to_array<absl::string_view>({"object", "array", "string", "number", "integer", "boolean", "null"});
// The keywords that hold schemas: by name, in a list, or one alone.
constexpr auto kMaps = std::to_array<absl::string_view>({"properties", "patternProperties", "$defs", "definitions"});
constexpr auto kLists = std::to_array<absl::string_view>({"anyOf", "oneOf", "allOf", "prefixItems"});
constexpr auto kSingles =
    std::to_array<absl::string_view>({"items", "additionalProperties", "not", "if", "then", "else", "contains"});
constexpr auto kNumbers = std::to_array<absl::string_view>(
    {"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "multipleOf"});

bool IsIn(absl::Span<const absl::string_view> names, absl::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

// Calls `visit` on `schema` and on every schema inside it. An error starts with the path to where it was found.
absl::Status Walk(const Json& schema, absl::FunctionRef<absl::Status(const Json&)> visit) {
  if (schema.type == Json::Type::kBool) return absl::OkStatus();
  if (!schema.is_object()) return Invalid(": must be a schema");
  RETURN_IF_ERROR(visit(schema));
  const auto enter = [&](const Json& child, const std::string& step) {
    const absl::Status status = Walk(child, visit);
    return status.ok() ? status : Invalid(".", step, status.message());
  };
  for (const Json& member : schema.items) {
    const bool map = IsIn(kMaps, member.key);
    if (IsIn(kSingles, member.key)) RETURN_IF_ERROR(enter(member, member.key));
    if (!map && !IsIn(kLists, member.key)) continue;
    if (map ? !member.is_object() : !member.is_array() || member.items.empty())
      return Invalid(".", member.key, map ? ": must be an object of schemas" : ": must be a list of schemas");
    for (size_t i = 0; i < member.items.size(); ++i) {
      RETURN_IF_ERROR(enter(member.items[i], map ? absl::StrCat(member.key, ".", member.items[i].key)
                                                 : absl::StrCat(member.key, "[", i, "]")));
    }
  }
  return absl::OkStatus();
}

class Inliner {
 public:
  explicit Inliner(const Json& root) : root_(root), open_({&root}) {}

  absl::Status Inline(Json& schema) {
    if (!schema.is_object()) return absl::OkStatus();
    const size_t depth = open_.size();
    while (schema["$ref"].is_string()) {
      const Json* target = ResolveReference(schema["$ref"].text, root_);
      if (target == nullptr) return Invalid("$ref: ", schema["$ref"].Dump(), " is not a definition in this schema");
      schema.Remove("$ref");
      if (std::ranges::count(open_, target) > 0) {
        if (schema["type"].is_null()) schema.Add("type", Json::String("object"));
        break;
      }
      open_.push_back(target);
      bytes_ += target->Dump().size();
      if (bytes_ > kLongestSchema || open_.size() > kDeepestReferences)
        return Invalid("$ref: the definitions are too large or too deep once they are written out");
      for (const Json& member : target->items) {
        if (schema[member.key].is_null()) schema.items.push_back(member);
      }
    }
    for (const char* keyword : {"$defs", "definitions", "$schema"}) schema.Remove(keyword);
    for (Json* child : SchemasIn(schema)) RETURN_IF_ERROR(Inline(*child));
    open_.resize(depth);
    return absl::OkStatus();
  }

 private:
  const Json& root_;
  std::vector<const Json*> open_;
  size_t bytes_ = 0;
};

absl::Status CheckKeywords(const Json& schema, const Json& root) {
  for (const Json& member : schema.items) {
    const std::string& key = member.key;
    if (key == "type") {
      for (const Json& type : member.is_array() ? absl::MakeConstSpan(member.items) : absl::MakeConstSpan(&member, 1)) {
        if (!IsIn(kTypes, type.text) || !type.is_string())
          return Invalid(".type: ", type.Dump(), " is not a JSON type, such as \"string\"");
      }
    }
    if (key == "required" && (!member.is_array() || !std::ranges::all_of(member.items, &Json::is_string)))
      return Invalid(".required: must be a list of property names");
    if (key == "enum" && (!member.is_array() || member.items.empty())) return Invalid(".enum: must list some values");
    if (key == "$ref" && ResolveReference(member.text, root) == nullptr)
      return Invalid(".$ref: ", member.Dump(), " is not a definition in this schema");
    if (IsIn(kNumbers, key) && member.type != Json::Type::kNumber) return Invalid(".", key, ": must be a number");
  }
  return absl::OkStatus();
}

}  // namespace

const Json* ResolveReference(absl::string_view reference, const Json& root) {
  if (reference != "#" && !absl::StartsWith(reference, "#/")) return nullptr;
  const Json* target = &root;
  for (const absl::string_view step : absl::StrSplit(reference.substr(1), '/', absl::SkipEmpty())) {
    size_t index = 0;
    const bool in_list = target->is_array() && absl::SimpleAtoi(step, &index) && index < target->items.size();
    target = in_list ? &target->items[index] : &(*target)[absl::StrReplaceAll(step, {{"~1", "/"}, {"~0", "~"}})];
  }
  return target->is_object() ? target : nullptr;
}

std::vector<Json*> SchemasIn(Json& schema) {
  std::vector<Json*> children;
  for (Json& member : schema.items) {
    if (IsIn(kSingles, member.key) && member.is_object()) {
      children.push_back(&member);
    } else if (IsIn(kMaps, member.key) || IsIn(kLists, member.key) || member.key == "items") {
      for (Json& child : member.items) children.push_back(&child);
    }
  }
  return children;
}

absl::StatusOr<Json> ReadSchema(absl::string_view text) {
  if (text.size() > kLongestSchema) return Invalid("is longer than 256 KB");
  ASSIGN_OR_RETURN(Json schema, Json::Parse(text));
  if (schema["type"].text != "object")
    return Invalid(R"(providers need "type": "object" at the top; put any other type in a property)");
  const absl::Status status = Walk(schema, [&](const Json& part) { return CheckKeywords(part, schema); });
  if (!status.ok()) return Invalid(status.message().substr(1));
  return schema;
}

absl::StatusOr<Json> WithoutReferences(const Json& schema) {
  Json inlined = schema;
  RETURN_IF_ERROR(Inliner(schema).Inline(inlined));
  return inlined;
}

void FromGeminiSchema(Json& schema) {
  if (!schema.is_object()) return;
  const bool nullable = schema["nullable"].text == "true";
  std::erase_if(schema.items, [](const Json& member) {
    return member.is_null() || member.key == "nullable" || CamelCase(member.key) == "propertyOrdering";
  });
  for (Json& member : schema.items) {
    member.key = member.key == "ref" || member.key == "defs" ? "$" + member.key : CamelCase(member.key);
    if (member.key == "$ref") member.text = absl::StrReplaceAll(member.text, {{"#/defs/", "#/$defs/"}});
    if (member.key != "type" || !member.is_string()) continue;
    absl::AsciiStrToLower(&member.text);
    if (!nullable) continue;
    member.items = {Json::String(std::exchange(member.text, {})), Json::String("null")};
    member.type = Json::Type::kArray;
  }
  for (Json* child : SchemasIn(schema)) FromGeminiSchema(*child);
}

Json ObjectSchema(Json properties) {
  Json required = Json::Array();
  for (const Json& property : properties.items) required.items.push_back(Json::String(property.key));
  Json schema = Json::Object();
  schema.Add("type", Json::String("object"))
      .Add("properties", std::move(properties))
      .Add("required", std::move(required))
      .Add("additionalProperties", Json::Bool(false));
  return schema;
}

}  // namespace contextd
