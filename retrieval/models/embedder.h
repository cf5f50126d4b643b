#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "retrieval/index/vector.h"
#include "retrieval/models/encoder.h"

namespace contextd {

// A sentence-transformer model, mean-pooled. Thread-safe.
class Embedder {
 public:
  // See Encoder::Load.
  static absl::StatusOr<std::unique_ptr<Embedder>> Load(const std::filesystem::path& folder);

  // Embeds the first 4 KB of `text`. Empty for text that the model cannot read, such as Chinese for an English model.
  absl::StatusOr<Vector> Embed(absl::string_view text) const;

  // Differs between any two models whose vectors must not be compared.
  const std::string& identity() const { return identity_; }
  // The cosine that this model seldom passes for sentences with nothing in common, in the language of `text`.
  // Thresholds are measured from it.
  float Unrelated(absl::string_view text) const;

 private:
  absl::StatusOr<float> HighCosine(absl::Span<const absl::string_view> sentences) const;

  std::unique_ptr<Encoder> encoder_;
  std::string identity_;
  float unrelated_english_ = 0;
  float unrelated_chinese_ = 0;
};

}  // namespace contextd
