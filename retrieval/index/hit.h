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

// Ties go to the higher id, which is the newer item.
inline constexpr auto kBetter = [](const auto& a, const auto& b) {
  return a.score != b.score ? a.score > b.score : a.id > b.id;
};

// Leaves the `count` best, best first.
template <typename T>
void KeepBest(std::vector<T>& items, size_t count) {
  const auto end = items.begin() + std::min(count, items.size());
  if (end != items.end()) std::nth_element(items.begin(), end, items.end(), kBetter);
  std::sort(items.begin(), end, kBetter);
  items.erase(end, items.end());
}

// The same among the eligible. Asking costs more than ranking, so it asks of few beyond those that it keeps.
inline void KeepBest(std::vector<Scored>& items, size_t count, Eligible eligible) {
  std::vector<Scored> kept;
  auto next = items.begin();
  for (ptrdiff_t step = static_cast<ptrdiff_t>(count); next != items.end() && kept.size() < count; step *= 4) {
    const auto end = next + std::min(step, items.end() - next);
    std::nth_element(next, end, items.end(), kBetter);
    std::copy_if(next, end, std::back_inserter(kept), [&](const Scored& item) { return eligible(item.id); });
    next = end;
  }
  KeepBest(kept, count);
  items = std::move(kept);
}

}  // namespace contextd
