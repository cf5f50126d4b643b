#include "service/formats/fit.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "service/formats/dialects/dialect.h"
#include "service/formats/schema.h"

namespace contextd {
namespace {

using Words = absl::Span<const absl::string_view>;

constexpr auto kUnions = std::to_array<absl::string_view>({"anyOf", "oneOf", "allOf"});
constexpr auto kNeitherTakes = std::to_array<absl::string_view>(
    {"uniqueItems", "minProperties", "maxProperties", "propertyNames", "contains", "minContains", "maxContains",
     "unevaluatedItems", "unevaluatedProperties", "dependentRequired", "dependentSchemas"});
constexpr auto kClaudeRefuses =
    std::to_array<absl::string_view>({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
                                      "minLength", "maxLength", "maxItems", "not", "if", "then", "else"});
// Without these, a strict schema would forbid what the caller allows.
constexpr auto kNeverStrict = std::to_array<absl::string_view>({"patternProperties", "prefixItems"});
constexpr auto kNeverStrictAtOpenAi = std::to_array<absl::string_view>({"oneOf", "allOf", "not", "if"});
constexpr auto kFormats = std::to_array<absl::string_view>(
    {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"});

bool IsIn(Words words, absl::string_view word) { return std::ranges::count(words, word) > 0; }

bool HasAny(const Json& schema, Words keywords) {
  return std::ranges::any_of(schema.items, [&](const Json& member) { return IsIn(keywords, member.key); });
}

bool HasType(const Json& schema, absl::string_view type) {
  return schema["type"].text == type || std::ranges::count(schema["type"].items, type, &Json::text) > 0;
}

bool IsObject(const Json& schema) { return HasType(schema, "object") || schema["properties"].is_object(); }

void MoveToDescription(absl::FunctionRef<bool(const Json&)> goes, Json& schema) {
  std::vector<std::string> moved;
  std::erase_if(schema.items, [&](const Json& member) {
    if (goes(member)) moved.push_back(absl::StrCat(member.key, ": ", member.Dump()));
    return goes(member);
  });
  if (moved.empty()) return;
  const std::string& said = schema["description"].text;
  schema.Set("description",
             Json::String(absl::StrCat(said, said.empty() ? "(" : " (", absl::StrJoin(moved, ", "), ")")));
}

// Each of these returns false if the schema cannot be strict, and may have changed it by then.
bool FitToOpenAi(Json& schema) {
  if (!schema.is_object() || HasAny(schema, kNeverStrict) || HasAny(schema, kNeverStrictAtOpenAi)) return false;
  if (!HasAny(schema, {"type", "anyOf", "$ref", "enum", "const"})) return false;
  if (HasType(schema, "array") && !schema["items"].is_object()) return false;
  absl::flat_hash_set<std::string> required;
  for (const Json& name : schema["required"].items) required.insert(name.text);
  const auto is_required = [&](const Json& property) { return required.contains(property.key); };
  if (IsObject(schema) && (schema["additionalProperties"].text != "false" ||
                           !std::ranges::all_of(schema["properties"].items, is_required))) {
    return false;
  }
  MoveToDescription(
      [](const Json& each) {
        return IsIn(kNeitherTakes, each.key) || (each.key == "format" && !IsIn(kFormats, each.text));
      },
      schema);
  if (schema["$ref"].is_string() && schema.items.size() > 1) {  // A reference must stand alone.
    schema.Set("anyOf", ArrayOfOne(Strings({{"$ref", schema["$ref"].text}})));
    schema.Remove("$ref");
  }
  return std::ranges::all_of(SchemasIn(schema), [](Json* inner) { return FitToOpenAi(*inner); });
}

bool FitToClaude(Json& schema) {
  if (!schema.is_object() || HasAny(schema, kNeverStrict)) return false;
  if (IsObject(schema) && schema["additionalProperties"].text != "false") {
    if (!schema["additionalProperties"].is_null() || !schema["properties"].is_object()) return false;
    schema.Add("additionalProperties", Json::Bool(false));
  }
  if (Json* one_of = schema.Find("oneOf"); one_of != nullptr) {
    if (!schema["anyOf"].is_null()) return false;
    one_of->key = "anyOf";
  }
  MoveToDescription(
      [](const Json& each) {
        return IsIn(kNeitherTakes, each.key) || IsIn(kClaudeRefuses, each.key) ||
               (each.key == "minItems" && each.AsInteger() > 1) ||
               (each.key == "format" && !IsIn(kFormats, each.text) && each.text != "uri");
      },
      schema);
  return std::ranges::all_of(SchemasIn(schema), [](Json* inner) { return FitToClaude(*inner); });
}

// `open` says of each definition that was reached whether it is still being read.
bool Loops(const Json& value, const Json& root, std::map<const Json*, bool>& open, int depth) {
  if (depth > 2 * Json::kMaxDepth) return true;
  if (const Json* target = value.key == "$ref" ? ResolveReference(value.text, root) : nullptr; target != nullptr) {
    const auto [seen, is_new] = open.try_emplace(target, true);
    return seen->second = is_new ? Loops(*target, root, open, depth + 1) : seen->second;
  }
  return std::ranges::any_of(value.items, [&](const Json& item) { return Loops(item, root, open, depth + 1); });
}

// Neither takes a union at the top. The properties of its branches join the object's own.
void FlattenRoot(Json& schema) {
  if (!HasAny(schema, kUnions)) return;
  Json properties = schema["properties"].is_object() ? schema["properties"] : Json::Object();
  for (const absl::string_view keyword : kUnions) {
    for (const Json& given : schema[keyword].items) {
      const Json* branch = given["$ref"].is_string() ? ResolveReference(given["$ref"].text, schema) : &given;
      if (branch == nullptr) continue;
      for (const Json& property : (*branch)["properties"].items) {
        Json* there = properties.Find(property.key);
        if (there == nullptr) {
          properties.items.push_back(property);
        } else if (there->Dump() != property.Dump()) {
          const Json both = ArrayOf({*there, property});
          properties.Set(property.key, Wrapped(keyword == "allOf" ? "allOf" : "anyOf", both));
        }
      }
    }
  }
  schema.Set("properties", std::move(properties));
  MoveToDescription([](const Json& each) { return IsIn(kUnions, each.key); }, schema);
}

// OpenAI refuses an array that does not say what it holds.
void AddItems(Json& schema) {
  if (HasType(schema, "array") && schema["items"].is_null()) schema.Set("items", Json::Object());
  for (Json* inner : SchemasIn(schema)) AddItems(*inner);
}

// Spares a warm call from parsing every tool.
bool MayNeedFitting(const v1::Tool& tool) {
  const absl::string_view json = tool.parameters_json();
  const auto count = [&](absl::string_view word) {
    int found = 0;
    for (size_t at = json.find(word); at != absl::string_view::npos; at = json.find(word, at + 1)) ++found;
    return found;
  };
  const int maybe_properties = count(R"("properties":{"items":{)") + count(R"(},"items":{)");
  return tool.strict() || absl::StrContains(json, "Of\":") ||
         count("\"array\"") > count("\"items\":{") - maybe_properties;
}

bool IsClaude(const Model& model) {
  return model.format == v1::FORMAT_ANTHROPIC || model.facts->maker() == v1::MAKER_ANTHROPIC;
}

FittedSchema AsStrict(const Json& schema, const Model& model) {
  Json fitted = schema;
  std::map<const Json*, bool> open;
  const bool strict = IsClaude(model) ? !Loops(schema, schema, open, 0) && FitToClaude(fitted)
                                      : !HasAny(schema, {"anyOf", "$ref"}) && FitToOpenAi(fitted);
  return strict ? FittedSchema{std::move(fitted), true} : FittedSchema{schema, false};
}

}  // namespace

FittedSchema FitParameters(const v1::Tool& tool, const Model& model) {
  const bool has_rules = IsClaude(model) || model.facts->maker() == v1::MAKER_OPENAI;
  if (model.format == v1::FORMAT_OPENAI_CHAT && (!has_rules || !MayNeedFitting(tool) || tool.parameters_json().empty()))
    return {tool.parameters_json().empty() ? Json{} : Json::Raw(tool.parameters_json()), tool.strict()};
  Json schema = Json::Parse(tool.parameters_json()).value_or(Json::Object());
  if (schema["type"].is_null()) schema.Add("type", Json::String("object"));
  if (schema.items.size() == 1) schema.Add("properties", Json::Object());
  if (!has_rules || model.format == v1::FORMAT_GEMINI) return {std::move(schema), tool.strict()};
  FlattenRoot(schema);
  if (!IsClaude(model)) AddItems(schema);
  return tool.strict() ? AsStrict(schema, model) : FittedSchema{std::move(schema), false};
}

FittedSchema FitReplySchema(const Json& schema, const Model& model) { return AsStrict(schema, model); }

bool HasFieldFor(const Json& schema, const Model& model) {
  return model.facts->schema_support() == v1::SCHEMA_SUPPORT_NATIVE &&
         (model.format != v1::FORMAT_ANTHROPIC || AsStrict(schema, model).strict);
}

}  // namespace contextd
