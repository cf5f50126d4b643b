#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "retrieval/text/json.h"

namespace contextd {

// BERT's tokenizer, as a Hugging Face tokenizer.json describes it. Special tokens in the text are ordinary text.
class WordPiece {
 public:
  static absl::StatusOr<WordPiece> Create(const Json& tokenizer);

  // Without the opening and closing tokens.
  std::vector<int64_t> Encode(absl::string_view text) const;

  int64_t opening() const { return opening_; }
  int64_t closing() const { return closing_; }
  int64_t unknown() const { return unknown_; }

 private:
  void AddWord(absl::string_view word, std::vector<int64_t>& ids) const;

  absl::flat_hash_map<std::string, int64_t> ids_;
  bool lowercase_ = false;
  int64_t opening_ = 0;
  int64_t closing_ = 0;
  int64_t unknown_ = 0;
};

}  // namespace contextd
