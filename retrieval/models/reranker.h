#pragma once

#include <optional>

#include "retrieval/models/encoder.h"

namespace contextd {

// A cross-encoder, which reads a question and a passage together. Thread-safe.
class Reranker {
 public:
  // See Encoder::Load.
  static absl::StatusOr<std::unique_ptr<Reranker>> Load(const std::filesystem::path& folder);

  // The model's logit for the start of `passage`. Nothing if it cannot read them, or fails.
  std::optional<float> Score(absl::string_view question, absl::string_view passage) const;

 private:
  std::unique_ptr<Encoder> encoder_;
};

}  // namespace contextd
