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
  // Refuses one that `budget` could never hold.
  static absl::StatusOr<Guidance> Compile(const v1::Agent& agent, int budget, const TokenCounter& counter);

  bool empty() const { return items_.empty(); }
  // Null if empty.
  const std::shared_ptr<TextIndex>& index() const { return index_; }

  // The relevant rules, then one or two examples, within `room`. `questions` are the parts of one request.
  storage::Injection Choose(const std::vector<Question>& questions, const std::string& stage, int room,
                            const Embedder* embedder, const Model& model) const;

 private:
  struct Item {
    std::string id;
    std::string text;
    bool is_example = false;
    bool searched = true;
    int tokens = 0;
  };

  absl::Status Add(Item item, size_t position, const std::string& path, int budget, const TokenCounter& counter);
  std::vector<size_t> Relevant(const std::vector<Question>& questions, const std::string& stage,
                               const Embedder* embedder) const;
  std::string Text(const std::vector<size_t>& chosen) const;

  std::vector<Item> items_;  // Rules first.
  int tokens_ = 0;
  Triggers triggers_;
  std::shared_ptr<TextIndex> index_;
};

}  // namespace contextd
