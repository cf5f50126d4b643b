#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/call_context.h"

namespace contextd {

class ModelServer;

// A cross-encoder, which reads a question and a passage together. Thread-safe.
class Reranker {
 public:
  // See Encoder::Load.
  static absl::StatusOr<std::unique_ptr<Reranker>> Load(const std::filesystem::path& folder);
  enum class Shape : uint8_t { kCohere, kTextEmbeddingsInference };

  // A rerank endpoint, which must outlive it.
  static std::unique_ptr<Reranker> Behind(const ModelServer& server, Shape shape);
  virtual ~Reranker() = default;

  // A logit for the start of each passage. Nothing if the model fails or cannot read one, since scores for only some
  // would not be comparable.
  virtual std::optional<std::vector<float>> Score(CallContext& call, absl::string_view question,
                                                  absl::Span<const absl::string_view> passages) const = 0;
};

}  // namespace contextd
