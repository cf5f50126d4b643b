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

// Small enough that sums of figures cannot overflow.
constexpr int kLargestFigure = 100'000'000;
constexpr double kLargestScale = 10;

// Routers write "openai/gpt-4o", a fine-tuned model is "ft:gpt-4o:…", and Bedrock writes "us.anthropic.claude-…".
std::string WithoutHost(const std::string& name) {
  std::string key(absl::StripPrefix(name.substr(name.rfind('/') + 1), "ft:"));
  if (const size_t maker = key.find("anthropic."); maker != std::string::npos) key.erase(0, key.find('.', maker) + 1);
  return key;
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
  RETURN_IF_ERROR(catalog->Extend(kBuiltIn, {}));
  if (extension.empty()) return catalog;
  ASSIGN_OR_RETURN(const std::string yaml, ReadTextFile(extension));
  if (!yaml.empty()) RETURN_IF_ERROR(Within("--catalog_file", catalog->Extend(yaml, extension.parent_path())));
  return catalog;
}

absl::Status Catalog::Extend(absl::string_view yaml, const std::filesystem::path& folder) {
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
    if (given.has_like() && !models_.contains(given.like())) {
      return Invalid(path, ".like: no model \"", given.like(), "\" comes before it");
    }
    v1::Model model = models_[given.has_like() ? given.like() : models_.contains(name) ? name : "default"];
    model.MergeFrom(given);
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
    models_[name] = std::move(model);
  }
  for (const auto& [name, price] : file.input_prices()) {
    if (!(price >= 0)) return Invalid("input_prices.", name, ": must not be negative");
    input_prices_[absl::AsciiStrToLower(name)] = price;
  }
  return absl::OkStatus();
}

std::optional<double> Catalog::FindInputPrice(const std::string& name) const {
  static const LazyRE2 kDate = {R"([-@](?:20\d\d-?\d\d-?\d\d|latest)(?:-v\d.*)?$)"};
  std::string key = absl::AsciiStrToLower(name);
  if (!input_prices_.contains(key)) key = WithoutHost(key);
  if (!input_prices_.contains(key)) RE2::Replace(&key, *kDate, "");
  const auto found = input_prices_.find(key);
  return found == input_prices_.end() ? std::nullopt : std::optional(found->second);
}

absl::StatusOr<v1::Profile> Catalog::FindProfile(const std::string& name) const {
  if (const auto found = profiles_.find(name.empty() ? "default" : name); found != profiles_.end())
    return found->second;
  return Invalid("agent.profile: there is no profile \"", name, "\"; use one of ",
                 absl::StrJoin(profiles_, ", ", [](std::string* out, const auto& entry) { *out += entry.first; }));
}

Model Catalog::FindModel(const std::string& name, v1::Format format) const {
  std::string key = absl::AsciiStrToLower(name);
  if (!models_.contains(key)) key = WithoutHost(key);
  while (!key.empty() && !models_.contains(key)) {
    const size_t separator = key.find_last_of("-.:@");
    key.resize(separator == std::string::npos ? 0 : separator);
  }
  const v1::Model& facts = models_.at(key.empty() ? "default" : key);
  return {.name = name,
          .facts = &facts,
          .counter = TokenCounter(*tokenizers_.at(facts.tokenizer()), facts.token_scale()),
          .known = !key.empty(),
          .estimated = facts.token_scale() > 1 || IsFile(facts.tokenizer()),
          .format = format};
}

}  // namespace contextd
