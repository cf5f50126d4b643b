#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "memory/session/turn.h"
#include "service/formats/model.h"

namespace contextd {

// For an audit, a replay or a preview that names none.
inline constexpr const char* kAssumedModel = "gpt-4o";

// The profiles and models that the server knows, with their tokenizers. Immutable.
class Catalog {
 public:
  // `vocabularies` is the folder of .tiktoken files. The file `extension`, if named, is laid over the built-in
  // catalog.yaml and model_table.json.
  static absl::StatusOr<std::unique_ptr<const Catalog>> Load(const std::filesystem::path& vocabularies,
                                                             const std::filesystem::path& extension = {});

  // US dollars for a million uncached input tokens, and for a million output tokens.
  std::optional<double> FindInputPrice(const std::string& name) const;
  std::optional<double> FindOutputPrice(const std::string& name) const;

  // With every field set that has a default. An empty name is "auto".
  absl::StatusOr<v1::Profile> FindProfile(const std::string& name) const;

  // An unknown model gets the cautious defaults.
  Model FindModel(const std::string& name, v1::Format format) const;

  // o200k_base, for sizes that belong to no one model.
  TokenCounter counter() const { return TokenCounter(*tokenizers_.at(kLoggedVocabulary)); }

 private:
  // An entry is laid over the row of its own name in `table`.
  absl::Status Extend(absl::string_view yaml, const std::filesystem::path& folder, const v1::Catalog& table);
  // Adds the rows that no entry has taken.
  absl::Status AddTable(const v1::Catalog& table);

  std::map<std::string, v1::Profile> profiles_;
  std::map<std::string, v1::Model> models_;
  std::map<std::string, std::unique_ptr<Tokenizer>> tokenizers_;
  // The models that a file has an entry for.
  std::set<std::string> described_;
  // Those of --catalog_file.
  std::set<std::string> operators_;
  std::map<std::string, double> input_prices_;
  std::map<std::string, double> output_prices_;
};

// Refuses a negative or absurd figure anywhere in `options`, naming its field under `path`.
absl::Status CheckFigures(const google::protobuf::Message& options, const std::string& path);

}  // namespace contextd
