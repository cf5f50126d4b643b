#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "retrieval/models/vocabulary.h"

namespace contextd {

// A BERT-like model in ONNX Runtime, with its vocabulary. Thread-safe; each call runs on its caller's thread.
class Encoder {
 public:
  // `folder` holds model.onnx and tokenizer.json.
  static absl::StatusOr<std::unique_ptr<Encoder>> Load(const std::filesystem::path& folder);
  ~Encoder();

  // The sum of the rows of the model's first output, for one text or a pair. Never a batch, because a quantised
  // model's result depends on all of its batch.
  absl::StatusOr<std::vector<float>> Run(absl::Span<const int64_t> first, absl::Span<const int64_t> second = {}) const;

  // False for mostly Chinese text when the vocabulary is not made for it. The model's output would only be noise.
  bool CanRead(absl::string_view text) const;
  const Vocabulary& vocabulary() const;
  // Its output is one row, and not one for each token.
  bool pools() const;
  // Of the model and its vocabulary.
  uint64_t fingerprint() const;

 private:
  struct Parts;
  explicit Encoder(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace contextd
