#pragma once

#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"

namespace contextd {

// Lines up this process's calls on one session, and holds up no other session. The store's compare-and-set is what
// keeps a session correct; this only saves the losers from working twice.
class SessionLocks {
 public:
  class Hold {
   public:
    Hold(SessionLocks& locks, std::string key) : locks_(locks), key_(std::move(key)) {
      const auto is_free = [this] { return !locks_.held_.contains(key_); };
      const absl::MutexLock lock(&locks_.mutex_, absl::Condition(&is_free));
      locks_.held_.insert(key_);
    }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() {
      const absl::MutexLock lock(&locks_.mutex_);
      locks_.held_.erase(key_);
    }

   private:
    SessionLocks& locks_;
    const std::string key_;
  };

 private:
  absl::Mutex mutex_;
  absl::flat_hash_set<std::string> held_;
};

}  // namespace contextd
