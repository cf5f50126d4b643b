#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct pcre2_real_code_8;

namespace contextd {

// Counts tokens as tiktoken's `encode_ordinary` does, in O(n log n) on any text. Thread-safe.
class Tokenizer {
 public:
  // Reads `<folder>/<name>.tiktoken`. `name` is "o200k_base" or "cl100k_base".
  static absl::StatusOr<std::unique_ptr<Tokenizer>> Load(const std::filesystem::path& folder, absl::string_view name);

  // `text` must be valid UTF-8. Recent long texts are remembered, so counting one again costs only a hash.
  int Count(absl::string_view text) const;

  // Whether Count(text) <= limit, in time bounded by `limit`.
  bool Fits(absl::string_view text, int limit) const;

 private:
  Tokenizer() = default;

  absl::Status ReadRanks(absl::string_view file);
  uint32_t Rank(absl::string_view bytes) const;
  int CountUpTo(absl::string_view text, int limit) const;
  int MergeShort(absl::string_view piece) const;
  int MergeLong(absl::string_view piece) const;

  std::string vocabulary_;  // The bytes behind the keys of `ranks_`.
  absl::flat_hash_map<absl::string_view, uint32_t> ranks_;
  size_t longest_token_ = 0;
  std::shared_ptr<pcre2_real_code_8> splitter_;
  mutable std::vector<std::atomic<uint64_t>> remembered_;  // Each holds a hash's high bits and a count.
};

// A tokenizer, scaled up when it only stands in for the model's own. Cheap to copy; the tokenizer must outlive it.
class TokenCounter {
 public:
  explicit TokenCounter(const Tokenizer& tokenizer, double scale = 1) : tokenizer_(&tokenizer), scale_(scale) {}

  int Count(absl::string_view text) const;
  bool Fits(absl::string_view text, int limit) const;

  // As much of the start or end of `text` as fits `limit`, in whole characters.
  absl::string_view Head(absl::string_view text, int limit) const;
  absl::string_view Tail(absl::string_view text, int limit) const;

 private:
  const Tokenizer* tokenizer_;
  double scale_;
};

}  // namespace contextd
