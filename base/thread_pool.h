#pragma once

#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"

namespace contextd {

// Starts a thread whenever all are busy, up to a limit, so that tasks which wait hold up no others. Thread-safe.
class ThreadPool {
 public:
  explicit ThreadPool(size_t most) : most_(most) {}
  ~ThreadPool() { Join(); }

  void Post(std::function<void()> task);
  // Waits for every task. Those that are posted afterwards are dropped.
  void Join();

 private:
  void Work();

  const size_t most_;
  absl::Mutex mutex_;
  absl::CondVar changed_;
  std::deque<std::function<void()>> tasks_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::jthread> threads_ ABSL_GUARDED_BY(mutex_);
  size_t idle_ ABSL_GUARDED_BY(mutex_) = 0;
  bool joining_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace contextd
