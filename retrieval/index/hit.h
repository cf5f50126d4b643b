#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"

namespace contextd {

struct Scored {
  int64_t id = 0;
  float score = 0;
};

// Whether a search may return this id.
using Eligible = absl::FunctionRef<bool(int64_t)>;

// Leaves the `count` best, best first. Ties go to the higher id, which is the newer item.
template <typename T>
void KeepBest(std::vector<T>& items, size_t count) {
  const auto end = items.begin() + std::min(count, items.size());
  std::partial_sort(items.begin(), end, items.end(),
                    [](const T& a, const T& b) { return a.score != b.score ? a.score > b.score : a.id > b.id; });
  items.erase(end, items.end());
}

}  // namespace contextd
