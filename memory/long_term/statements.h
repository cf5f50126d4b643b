#pragma once

#include "absl/container/btree_map.h"
#include "memory/long_term/recalled.h"
#include "retrieval/index/fusion.h"
#include "retrieval/index/landmarks.h"

namespace contextd {

// What people have said of themselves. It is part of a MemoryIndex.
class Statements {
 public:
  void Add(const MemoryPtr& memory);
  void Remove(int64_t id);

  // The few that bear on a request, best first. One may share no word with it: the nearest by meaning count, and so
  // does a lasting one from the same sphere of life if the request is for the person themselves.
  std::vector<int64_t> Bearing(absl::string_view request, const Query& query, const HybridIndex& index,
                               const Landmarks* landmarks, float usual, Eligible eligible) const;

 private:
  // By id, newest first. The value says whether it is worded as a lasting trait or wish.
  absl::btree_map<int64_t, bool, std::greater<>> own_;
};

}  // namespace contextd
