#include "base/thread_pool.h"

namespace contextd {

void ThreadPool::Post(std::function<void()> task) {
  const absl::MutexLock lock(&mutex_);
  if (joining_) return;
  tasks_.push_back(std::move(task));
  if (tasks_.size() > idle_ && threads_.size() < most_) threads_.emplace_back([this] { Work(); });
  changed_.Signal();
}

void ThreadPool::Join() {
  std::vector<std::jthread> threads;  // Joined after the lock is released.
  const absl::MutexLock lock(&mutex_);
  joining_ = true;
  threads.swap(threads_);
  changed_.SignalAll();
}

void ThreadPool::Work() {
  while (true) {
    std::function<void()> task;
    {
      const absl::MutexLock lock(&mutex_);
      ++idle_;
      while (tasks_.empty() && !joining_) changed_.Wait(&mutex_);
      --idle_;
      if (tasks_.empty()) return;
      task = std::move(tasks_.front());
      tasks_.pop_front();
    }
    task();
  }
}

}  // namespace contextd
