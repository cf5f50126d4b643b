#pragma once

#include <vector>

#include "memory/long_term/recalled.h"
#include "retrieval/index/keywords.h"

namespace contextd {

// Finds what was later said against the hits of one search.
class Corrections {
 public:
  // `amending` sound like corrections, and are in `keywords`, which must not change meanwhile.
  Corrections(std::vector<MemoryPtr> amending, const KeywordIndex& keywords);

  // The later ones that either share its rare words or follow it directly.
  std::vector<MemoryPtr> Of(const storage::Memory& memory, Eligible eligible) const;

 private:
  std::vector<MemoryPtr> amending_;
  const KeywordIndex& keywords_;
  KeywordIndex::Selection selection_;
};

}  // namespace contextd
