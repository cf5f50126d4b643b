#pragma once

#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "service/frontdoor/tenants.h"

namespace contextd {

// Holds calls to the server's limit and their tenant's. Nothing waits: a call runs at once or is refused. Thread-safe.
class Admission {
 public:
  using Refused = std::function<void(const std::string& tenant, const char* reason)>;

  Admission(int max_calls, Refused refused) : max_calls_(max_calls), refused_(std::move(refused)) {}

  // RESOURCE_EXHAUSTED, or what `work` returns. `bytes` is about what it would store.
  absl::Status Run(const Tenant& tenant, int64_t bytes, absl::FunctionRef<absl::Status()> work);

  // Replaces the running count of what a tenant has stored with what `measure` finds, and returns that.
  absl::StatusOr<int64_t> Recount(const std::string& tenant, absl::FunctionRef<absl::StatusOr<int64_t>()> measure);

 private:
  struct Use {
    int calls = 0;
    // The calls that it may still make at once, as of `counted`.
    double credit = 0;
    absl::Time counted = absl::InfinitePast();
    int64_t stored = 0;
    // By the calls in flight.
    int64_t storing = 0;
  };

  absl::Status Admit(const Tenant& tenant, int64_t bytes);

  const int max_calls_;
  const Refused refused_;
  absl::Mutex mutex_;
  int calls_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_map<std::string, Use> uses_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace contextd
