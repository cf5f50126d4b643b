#pragma once

#include <memory>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/call_context.h"

namespace contextd {

// A lock for each name, which a call waits for only as long as it lasts. Thread-safe.
class NamedLocks {
 public:
  // The lock is held until this is destroyed.
  using Hold = std::shared_ptr<void>;

  absl::StatusOr<Hold> Lock(const CallContext& call, const std::string& name) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    const auto is_free = [&] { return !held_.contains(name); };
    if (absl::Status status = call.LockWhen(mutex_, absl::Condition(&is_free)); !status.ok()) return status;
    held_.insert(name);
    mutex_.Unlock();
    return Hold(this, [this, name](void* /*locks*/) {
      const absl::MutexLock lock(&mutex_);
      held_.erase(name);
    });
  }

 private:
  absl::Mutex mutex_;
  absl::flat_hash_set<std::string> held_;
};

}  // namespace contextd
