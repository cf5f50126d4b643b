#include "service/agent/output_options.h"

#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "service/agent/catalog.h"
#include "service/formats/schema.h"

namespace contextd {
namespace {

constexpr int kMostChoices = 1000;

}  // namespace

absl::StatusOr<Json> SchemaOf(const v1::OutputOptions& options) {
  if (options.choices().empty()) return options.schema_json().empty() ? Json{} : ReadSchema(options.schema_json());
  Json values = Json::Array();
  for (const std::string& choice : options.choices()) values.items.push_back(Json::String(choice));
  Json choice = Json::Object();
  choice.Add("type", Json::String("string")).Add("enum", std::move(values));
  return ObjectSchema(std::move(Json::Object().Add("choice", std::move(choice))));
}

absl::Status CheckOutput(const v1::OutputOptions& options, const std::string& path) {
  RETURN_IF_ERROR(CheckFigures(options, path));
  if (!v1::TaskKind_IsValid(options.kind())) return Invalid(path, ".kind: ", options.kind(), " is not a task kind");
  if (!options.choices().empty() && !options.schema_json().empty())
    return Invalid(path, ": set schema_json or choices, not both");
  if (options.choices_size() > kMostChoices) return Invalid(path, ".choices: more than ", Grouped(kMostChoices));
  absl::flat_hash_set<absl::string_view> seen;
  for (const std::string& choice : options.choices()) {
    if (!seen.insert(choice).second) return Invalid(path, ".choices: ", Quoted(choice), " is given twice");
  }
  const v1::SoftLimit& limit = options.soft_limit();
  if (limit.hard_tokens() > 0 && limit.soft_tokens() + std::max(limit.finish_tokens(), 1) > limit.hard_tokens()) {
    return Invalid(path, ".soft_limit: soft_tokens (", limit.soft_tokens(), ") and finish_tokens (",
                   limit.finish_tokens(), ") must stay under hard_tokens (", limit.hard_tokens(), ")");
  }
  return Within(path + ".schema_json", SchemaOf(options).status());
}

}  // namespace contextd
