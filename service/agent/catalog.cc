#include "service/agent/catalog.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"
#include "base/yaml.h"
#include "re2/re2.h"

namespace contextd {
namespace {

constexpr absl::string_view kBuiltIn =
#include "service/agent/catalog.yaml.inc"
    ;

constexpr absl::string_view kTable =
#include "service/agent/model_table.json.inc"
    ;

// Small enough that sums of figures cannot overflow.
constexpr int kLargestFigure = 100'000'000;
constexpr double kLargestScale = 10;

// The longest key that `name` is, or continues with - . : or @. Empty if there is none.
template <typename Map>
std::string LongestKey(const Map& map, std::string name) {
  while (!name.empty() && !map.contains(name)) {
    const size_t separator = name.find_last_of("-.:@");
    name.resize(separator == std::string::npos ? 0 : separator);
  }
  return name;
}

// Routers write "anthropic/claude-sonnet-4.5", a fine-tuned model is "ft:gpt-4o:…", and clouds write
// "us.anthropic.claude-…" or "databricks-claude-…".
std::string WithoutHost(const std::string& name) {
  static const LazyRE2 kHost = {R"(^(?:ft:|(?:databricks|openai|azure)-|(?:[a-z]+(?:-gov)?\.)+))"};
  static const LazyRE2 kDotted = {R"(^(claude.*?\d)\.(\d))"};
  std::string key = name.substr(name.rfind('/') + 1);
  if (key.starts_with("deepseek.")) key[key.find('.')] = '-';
  RE2::Replace(&key, *kHost, "");
  RE2::Replace(&key, *kDotted, R"(\1-\2)");
  return key;
}

std::string WithoutDate(std::string name) {
  static const LazyRE2 kDate = {R"([-@](?:20\d\d-?\d\d-?\d\d|latest|default|v\d(?::\d+)?$)(?:-v\d.*)?$)"};
  RE2::Replace(&name, *kDate, "");
  return name;
}

std::optional<double> FindPrice(const std::map<std::string, double>& prices, const std::string& name) {
  std::string key = absl::AsciiStrToLower(name);
  if (!prices.contains(key)) key = WithoutHost(key);
  if (!prices.contains(key)) key = WithoutDate(key);
  const auto found = prices.find(key);
  return found == prices.end() ? std::nullopt : std::optional(found->second);
}

absl::Status AddPrices(const google::protobuf::Map<std::string, double>& given, absl::string_view field,
                       std::map<std::string, double>& prices) {
  for (const auto& [name, price] : given) {
    if (!(price >= 0)) return Invalid(field, ".", name, ": must not be negative");
    prices[absl::AsciiStrToLower(name)] = price;
  }
  return absl::OkStatus();
}

void LayOver(const v1::Model& given, v1::Model& model) {
  if (given.has_window()) model.clear_max_input();
  model.MergeFrom(given);
}

bool IsFile(const std::string& tokenizer) { return tokenizer.ends_with(".json"); }

}  // namespace

absl::Status CheckFigures(const google::protobuf::Message& options, const std::string& path) {
  using google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& reflection = *options.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(options, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->is_repeated()) continue;
    const std::string name = absl::StrCat(path, ".", field->name());
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
      RETURN_IF_ERROR(CheckFigures(reflection.GetMessage(options, field), name));
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT32) {
      const int figure = reflection.GetInt32(options, field);
      if (figure < 0 || figure > kLargestFigure) return Invalid(name, ": must be from 0 to ", Grouped(kLargestFigure));
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE && field->name() != "token_scale") {
      const double figure = reflection.GetDouble(options, field);
      if (!(figure >= 0 && figure <= kLargestScale)) return Invalid(name, ": must be from 0 to ", kLargestScale);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<const Catalog>> Catalog::Load(const std::filesystem::path& vocabularies,
                                                             const std::filesystem::path& extension) {
  auto catalog = std::make_unique<Catalog>();
  for (const char* name : {"o200k_base", "cl100k_base"}) {
    ASSIGN_OR_RETURN(catalog->tokenizers_[name], Tokenizer::Load(vocabularies, name));
  }
  ASSIGN_OR_RETURN(Json json, Json::Parse(kTable));
  json.Remove("credit");
  v1::Catalog table;
  RETURN_IF_ERROR(JsonToProto(json, table));
  RETURN_IF_ERROR(catalog->Extend(kBuiltIn, {}, table));
  RETURN_IF_ERROR(catalog->AddTable(table));
  if (extension.empty()) return catalog;
  ASSIGN_OR_RETURN(const std::string yaml, ReadTextFile(extension));
  if (!yaml.empty()) RETURN_IF_ERROR(Within("--catalog_file", catalog->Extend(yaml, extension.parent_path(), {})));
  return catalog;
}

absl::Status Catalog::Extend(absl::string_view yaml, const std::filesystem::path& folder, const v1::Catalog& table) {
  ASSIGN_OR_RETURN(const Json json, ParseYaml(yaml));
  v1::Catalog file;
  RETURN_IF_ERROR(JsonToProto(json, file));
  // In the file's order, which its maps have lost: an entry builds on those before it.
  for (const Json& entry : json["profiles"].items) {
    const v1::Profile& given = (*file.mutable_profiles())[entry.key];
    RETURN_IF_ERROR(CheckFigures(given, "profiles." + entry.key));
    profiles_.try_emplace(entry.key, profiles_["default"]).first->second.MergeFrom(given);
  }
  for (const Json& entry : json["models"].items) {
    const v1::Model& given = (*file.mutable_models())[entry.key];
    const std::string path = "models." + entry.key;
    const std::string name = absl::AsciiStrToLower(entry.key);
    RETURN_IF_ERROR(CheckFigures(given, path));
    const std::string like = absl::AsciiStrToLower(given.like());
    if (given.has_like() && !models_.contains(like)) {
      return Invalid(path, ".like: no model \"", given.like(), "\" comes before it");
    }
    v1::Model model = models_[given.has_like() ? like : models_.contains(name) ? name : "default"];
    if (const auto row = table.models().find(name); row != table.models().end()) LayOver(row->second, model);
    LayOver(given, model);
    if (IsFile(given.tokenizer()) && !given.has_token_scale()) model.set_token_scale(1);
    if (!tokenizers_.contains(model.tokenizer())) {
      if (!IsFile(model.tokenizer()))
        return Invalid(path, ".tokenizer: must be o200k_base or cl100k_base, or the path of a tokenizer.json");
      ASSIGN_OR_RETURN(tokenizers_[model.tokenizer()],
                       Within(path + ".tokenizer", Tokenizer::LoadJson(folder / model.tokenizer())));
    }
    if (!(model.token_scale() >= 1 && model.token_scale() <= kLargestScale)) {
      return Invalid(path, ".token_scale: must be from 1 to ", kLargestScale);
    }
    described_.insert(name);
    if (table.models().empty()) operators_.insert(name);
    // What a file says of a family outranks the table's rows for its members.
    for (auto member = models_.upper_bound(name); member != models_.end() && member->first.starts_with(name);
         ++member) {
      if (LongestKey(described_, member->first) != name) continue;
      if (given.has_like()) member->second = model;
      LayOver(given, member->second);
      member->second.set_token_scale(model.token_scale());
    }
    models_[name] = std::move(model);
  }
  RETURN_IF_ERROR(AddPrices(file.input_prices(), "input_prices", input_prices_));
  return AddPrices(file.output_prices(), "output_prices", output_prices_);
}

absl::Status Catalog::AddTable(const v1::Catalog& table) {
  // In order of name, so that a model comes after the one whose name it continues.
  for (const auto& [name, row] : std::map<std::string, v1::Model>(table.models().begin(), table.models().end())) {
    if (models_.contains(name)) continue;
    const std::string family = LongestKey(models_, name);
    v1::Model model = models_.at(family.empty() ? "default" : family);
    LayOver(row, model);
    models_[name] = std::move(model);
  }
  RETURN_IF_ERROR(AddPrices(table.input_prices(), "input_prices", input_prices_));
  return AddPrices(table.output_prices(), "output_prices", output_prices_);
}

std::optional<double> Catalog::FindInputPrice(const std::string& name) const { return FindPrice(input_prices_, name); }

std::optional<double> Catalog::FindOutputPrice(const std::string& name) const {
  return FindPrice(output_prices_, name);
}

absl::StatusOr<v1::Profile> Catalog::FindProfile(const std::string& name) const {
  if (const auto found = profiles_.find(name.empty() ? "auto" : name); found != profiles_.end()) return found->second;
  return Invalid("agent.profile: there is no profile \"", name, "\"; use one of ",
                 absl::StrJoin(profiles_, ", ", [](std::string* out, const auto& entry) { *out += entry.first; }));
}

Model Catalog::FindModel(const std::string& name, v1::Format format) const {
  std::string key = absl::AsciiStrToLower(name);
  if (!models_.contains(key)) key = WithoutHost(key);
  // What follows a colon is a fine-tune's id, or a router's option.
  const std::string undated = WithoutDate(key.substr(0, key.find(':')));
  key = LongestKey(models_, key);
  const bool guessed = !key.empty() && key.size() < undated.size() && LongestKey(operators_, undated).empty();
  const v1::Model& facts = models_.at(key.empty() ? "default" : key);
  return {.name = name,
          .facts = &facts,
          .counter = TokenCounter(*tokenizers_.at(facts.tokenizer()), facts.token_scale()),
          .known = !key.empty(),
          .guessed = guessed,
          .keeps_to_window = !guessed || facts.window_varies(),
          .estimated = facts.token_scale() > 1 || IsFile(facts.tokenizer()),
          .format = format,
          .routed = name.find('/') != std::string::npos};
}

}  // namespace contextd
