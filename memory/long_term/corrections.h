#pragma once

#include <tuple>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "memory/long_term/recalled.h"
#include "retrieval/index/keywords.h"

namespace contextd {

// Finds what was later said against a turn. It is part of a MemoryIndex. Every turn that may be recalled is looked up,
// so all that needs reading a text is done as it is added.
class Corrections {
 public:
  // Ids must rise. `terms` are those of its text.
  void Add(const MemoryPtr& turn, std::vector<Term> terms);
  void Remove(const storage::Memory& memory);

  // The later ones that either share its rare words or follow it directly. `keywords` judges rarity.
  std::vector<MemoryPtr> Of(const storage::Memory& memory, const KeywordIndex& keywords, Eligible eligible) const;

  size_t bytes() const { return bytes_; }

 private:
  struct Turn {
    size_t bytes() const;

    // Distinct.
    std::vector<Term> terms;
    // Null unless it sounds like a correction.
    MemoryPtr amending;
    bool takes_back = false;
    bool negates = false;
    bool has_figure = false;
  };
  // What a later statement has of an earlier one.
  struct Overlap {
    float coverage = 0;
    int shared = 0;
    bool follows = false;
  };
  using Place = std::tuple<uint64_t, int64_t, int64_t>;  // Session, sequence, id.

  static Place PlaceOf(const storage::Memory& turn);
  // How well `later` does as a correction of `memory`, whose Turn is `earlier`. 0 if it is none.
  static float Corrects(const Turn& later, const storage::Memory& memory, const Turn& earlier, Overlap overlap);

  absl::flat_hash_map<int64_t, Turn> turns_;
  // These two hold only the turns that sound like corrections. Each list of ids rises.
  absl::flat_hash_map<Term, std::vector<int64_t>> holders_;
  absl::btree_set<Place> places_;
  size_t bytes_ = 0;
};

}  // namespace contextd
