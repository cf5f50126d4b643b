#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "service/formats/model.h"

namespace contextd {

// The profiles and models that the server knows, with their tokenizers. Immutable.
class Catalog {
 public:
  // `vocabularies` is the folder of .tiktoken files. The file `extension`, if named, is laid over the built-in
  // catalog.yaml.
  static absl::StatusOr<std::unique_ptr<const Catalog>> Load(const std::filesystem::path& vocabularies,
                                                             const std::filesystem::path& extension = {});

  // With every field set, but for budget.max_input and the caps on summaries. An empty name is "default".
  // US dollars for a million uncached input tokens.
  std::optional<double> FindInputPrice(const std::string& name) const;

  absl::StatusOr<v1::Profile> FindProfile(const std::string& name) const;

  // An unknown model gets the cautious defaults.
  Model FindModel(const std::string& name, v1::Format format) const;

  // o200k_base, for sizes that belong to no one model.
  TokenCounter counter() const { return TokenCounter(*tokenizers_.at("o200k_base")); }

 private:
  absl::Status Extend(absl::string_view yaml, const std::filesystem::path& folder);

  std::map<std::string, v1::Profile> profiles_;
  std::map<std::string, v1::Model> models_;
  std::map<std::string, std::unique_ptr<Tokenizer>> tokenizers_;
  std::map<std::string, double> input_prices_;
};

// Refuses a negative or absurd figure anywhere in `options`, naming its field under `path`.
absl::Status CheckFigures(const google::protobuf::Message& options, const std::string& path);

}  // namespace contextd
