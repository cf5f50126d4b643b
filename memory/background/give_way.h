#pragma once

#include <future>

namespace contextd {

// Makes the calling thread give way to requests, for the rest of its life.
void GiveWay();

// Returns what `work` does, on a thread of its own that gives way. `work` must take no lock that requests need, and so
// must not use the store: on a busy machine it would hold the lock for a long time.
template <typename Work>
auto GivingWay(Work work) {
  const auto run = [&] {
    GiveWay();
    return work();
  };
  return std::async(std::launch::async, run).get();
}

}  // namespace contextd
