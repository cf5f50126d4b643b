#pragma once

#include <future>

#include "absl/time/time.h"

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

// GivingWay, but on a busy machine as much of the work as it takes runs at the usual priority, so that it gets a
// quarter of a processor. For one thread.
class Courtesy {
 public:
  void Run(const std::function<void()>& work);

 private:
  absl::Duration owed_;
};

}  // namespace contextd
