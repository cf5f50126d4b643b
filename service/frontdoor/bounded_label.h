#pragma once

#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"

namespace contextd {

// A metric's label whose values callers choose. Past a limit, new ones are counted as "other". Thread-safe.
class BoundedLabel {
 public:
  std::string operator()(const std::string& value) {
    constexpr size_t kMostValues = 500;
    const absl::MutexLock lock(&mutex_);
    if (seen_.size() < kMostValues) seen_.insert(value);
    return seen_.contains(value) ? value : "other";
  }

 private:
  absl::Mutex mutex_;
  absl::flat_hash_set<std::string> seen_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace contextd
