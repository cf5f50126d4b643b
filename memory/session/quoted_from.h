#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "contextd/storage/log.pb.h"

namespace contextd {

// Tells whether a short text quotes a message, where nothing records what it was made from. It would rather say yes.
class QuotedFrom {
 public:
  explicit QuotedFrom(const storage::LogEntry& entry);

  // Whether `text` is a part of the message, or holds a long run of it, one of its sentences, one of its words that has
  // several digits, or one of its values beside the name of its tool.
  bool IsQuotedIn(absl::string_view text) const;

 private:
  // Its text, and the arguments of its calls.
  std::string whole_;
  // The fingerprints of its long runs, a few bytes apart.
  absl::flat_hash_set<uint64_t> runs_;
  // By their first few bytes.
  absl::flat_hash_map<std::string, absl::flat_hash_set<std::string>> short_sentences_;
  // All of a very short message, as it follows its speaker's name.
  std::string brief_;
  absl::flat_hash_set<std::string> figures_;
  std::vector<std::string> tools_;
  std::vector<std::string> values_;
};

}  // namespace contextd
