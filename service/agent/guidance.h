#pragma once

#include <memory>
#include <string>
#include <vector>

#include "contextd/storage/frame.pb.h"
#include "retrieval/index/text_index.h"
#include "service/agent/triggers.h"
#include "service/formats/model.h"

namespace contextd {

// An agent's business rules and few-shot examples, which are sent only with the requests they bear on. Thread-safe.
class Guidance {
 public:
  struct Item {
    std::string id;
    std::string text;
    bool is_example = false;
    // A rule that is bound to stages is sent only at those.
    bool searched = true;
    int tokens = 0;
  };

  static constexpr size_t kMostExamples = 2;

  // Refuses one that `budget` could never hold.
  static absl::StatusOr<Guidance> Compile(const v1::Agent& agent, int budget, const TokenCounter& counter);

  bool empty() const { return items_.empty(); }
  // Null if empty.
  const std::shared_ptr<TextIndex>& index() const { return index_; }

  // The rules come first. The index and the triggers know an item by its position here.
  const std::vector<Item>& items() const { return items_; }
  const Triggers& triggers() const { return triggers_; }
  // What sending all of them would take.
  int tokens() const { return tokens_; }

 private:
  absl::Status Add(Item item, size_t position, const std::string& path, int budget, const TokenCounter& counter);

  std::vector<Item> items_;
  int tokens_ = 0;
  Triggers triggers_;
  std::shared_ptr<TextIndex> index_;
};

}  // namespace contextd
