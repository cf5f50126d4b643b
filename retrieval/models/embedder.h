#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "retrieval/index/vector.h"

namespace contextd {

// A sentence-transformer model in ONNX Runtime, mean-pooled. Thread-safe; each call runs on its caller's thread.
class Embedder {
 public:
  // `folder` holds model.onnx and tokenizer.json.
  static absl::StatusOr<std::unique_ptr<Embedder>> Load(const std::filesystem::path& folder);
  ~Embedder();

  // Embeds the start of `text`. One text at a time, because a quantised model's result depends on its whole batch.
  // Empty for text that the model cannot read, such as Chinese for an English model: its vectors would only add noise.
  absl::StatusOr<Vector> Embed(absl::string_view text) const;

  // Differs between any two models whose vectors must not be compared.
  const std::string& identity() const;

 private:
  struct Parts;
  explicit Embedder(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace contextd
