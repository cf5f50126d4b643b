#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace contextd {

class ModelServer;

// A cross-encoder, which reads a question and a passage together. Thread-safe.
class Reranker {
 public:
  // See Encoder::Load.
  static absl::StatusOr<std::unique_ptr<Reranker>> Load(const std::filesystem::path& folder);
  // A rerank endpoint, which must outlive it. Its shape is Cohere's, or else that of Text Embeddings Inference.
  static std::unique_ptr<Reranker> Behind(const ModelServer& server, bool cohere);
  virtual ~Reranker() = default;

  // A logit for the start of each passage. Nothing if the model fails or cannot read one, since scores for only some
  // would not be comparable.
  virtual std::optional<std::vector<float>> Score(absl::string_view question,
                                                  absl::Span<const absl::string_view> passages) const = 0;
};

}  // namespace contextd
