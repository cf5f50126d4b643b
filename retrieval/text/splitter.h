#pragma once

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct pcre2_real_code_8;

namespace contextd {

// One of the patterns by which a tokenizer splits text before it merges bytes. Thread-safe.
class Splitter {
 public:
  // A gapless pattern matches at every position, and so need not be searched for.
  enum class Coverage : uint8_t { kGapless, kWithGaps };

  static absl::StatusOr<Splitter> Compile(absl::string_view pattern, Coverage coverage = Coverage::kWithGaps);

  // Where the first match at or after `from` starts and ends. Both are the end of `text` if there is none.
  std::pair<size_t, size_t> Find(absl::string_view text, size_t from) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace contextd
