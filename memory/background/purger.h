#pragma once

#include "base/named_locks.h"
#include "memory/store/store.h"

namespace contextd {

// Takes the bytes of erased users off the disk. The debt is a row in the store, so it outlives a crash. Thread-safe.
class Purger {
 public:
  explicit Purger(Store& store) : store_(store) {}

  // Returns once every erasure committed before the call is purged. Callers that arrive during a pass share the next.
  absl::Status Purge(const CallContext& call);

 private:
  Store& store_;
  NamedLocks passes_;
};

}  // namespace contextd
