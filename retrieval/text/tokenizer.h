#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "retrieval/text/byte_pairs.h"
#include "retrieval/text/splitter.h"

namespace contextd {

// Counts the tokens of a byte-level BPE, in O(n log n) on any text. Thread-safe.
class Tokenizer {
 public:
  // Reads `<folder>/<name>.tiktoken`, and counts as tiktoken's `encode_ordinary`. `name` is "o200k_base" or
  // "cl100k_base".
  static absl::StatusOr<std::unique_ptr<Tokenizer>> Load(const std::filesystem::path& folder, absl::string_view name);
  // Reads a Hugging Face tokenizer.json, and counts as its `encode` without the special tokens that a template adds.
  static absl::StatusOr<std::unique_ptr<Tokenizer>> LoadJson(const std::filesystem::path& file);

  // `text` must be valid UTF-8. Recent long texts are remembered, so counting one again costs only a hash.
  int Count(absl::string_view text) const;

  // Whether Count(text) <= limit, in time bounded by `limit`.
  bool Fits(absl::string_view text, int limit) const;

 private:
  class JsonReader;

  Tokenizer();

  absl::Status ReadRanks(absl::string_view file);
  void AddToken(absl::string_view bytes, uint32_t rank);
  int CountInBlocks(absl::string_view piece, int limit) const;
  int CountUpTo(absl::string_view text, int limit) const;
  int CountPieces(absl::string_view text, size_t splitter, int limit) const;

  BytePairs pairs_;
  // A piece that is a token is taken whole, even if merges do not lead to it.
  bool takes_whole_ = false;
  bool composes_ = false;  // To NFC.
  std::optional<Splitter> added_tokens_;
  std::vector<Splitter> splitters_;
  size_t longest_token_ = 0;
  mutable std::vector<std::atomic<uint64_t>> remembered_;  // Each holds a hash's high bits and a count.
};

// A tokenizer, scaled up when it only stands in for the model's own. Cheap to copy; the tokenizer must outlive it.
class TokenCounter {
 public:
  explicit TokenCounter(const Tokenizer& tokenizer, double scale = 1) : tokenizer_(&tokenizer), scale_(scale) {}

  int Count(absl::string_view text) const;
  bool Fits(absl::string_view text, int limit) const;
  // What a count without the scale comes to.
  int Scaled(int tokens) const;

  // As much of the start or end of `text` as fits `limit`, in whole characters.
  absl::string_view Head(absl::string_view text, int limit) const;
  absl::string_view Tail(absl::string_view text, int limit) const;

 private:
  const Tokenizer* tokenizer_;
  double scale_;
};

}  // namespace contextd
