#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/json.h"

namespace contextd {

// Turns text into a neural model's token ids. Special tokens in the text are ordinary text. Thread-safe.
class Vocabulary {
 public:
  virtual ~Vocabulary() = default;

  // Without the opening and closing tokens.
  virtual std::vector<int64_t> Encode(absl::string_view text) const = 0;

  int64_t opening = 0;
  int64_t closing = 0;
  int64_t unknown = 0;
  // How many closing tokens stand between the two texts of a pair, and the segment id of the second.
  int pair_gap = 1;
  int64_t second_segment = 1;
};

// Each from a Hugging Face tokenizer.json: BERT's, a SentencePiece unigram model, and a byte-level BPE whose ids are
// its ranks, as in one made from tiktoken's.
absl::StatusOr<std::unique_ptr<Vocabulary>> ReadWordPiece(const Json& tokenizer);
absl::StatusOr<std::unique_ptr<Vocabulary>> ReadSentencePiece(const Json& tokenizer);
absl::StatusOr<std::unique_ptr<Vocabulary>> ReadRankedBytes(const Json& tokenizer);

}  // namespace contextd
