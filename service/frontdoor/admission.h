#pragma once

#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "base/call_context.h"
#include "service/frontdoor/tenants.h"

namespace contextd {

// Holds calls to the server's limit and their tenant's. Nothing waits: a call runs at once or is refused. Thread-safe.
class Admission {
 public:
  using Refused = std::function<void(const std::string& tenant, const char* reason)>;

  // The payload that marks its refusals.
  static constexpr absl::string_view kRefusal = "refusal";
  // Bytes that count as in flight until it is destroyed.
  using Hold = std::shared_ptr<void>;

  Admission(int max_calls, size_t max_flight_bytes, Refused refused)
      : max_calls_(max_calls), max_flight_bytes_(max_flight_bytes), refused_(std::move(refused)) {}

  // RESOURCE_EXHAUSTED, or what `work` returns. Meanwhile `call` charges the tenant's storage.
  absl::Status Run(const Tenant& tenant, CallContext& call, absl::FunctionRef<absl::Status()> work);
  // For a request of that size, before it is parsed: working on one takes many times its bytes.
  absl::StatusOr<Hold> Carry(const Tenant& tenant, size_t bytes);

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

  absl::Status Admit(const Tenant& tenant);
  absl::Status Charge(const Tenant& tenant, int64_t bytes);
  absl::Status Refuse(const Tenant& tenant, const char* reason, absl::string_view message) const;

  const int max_calls_;
  const size_t max_flight_bytes_;
  const Refused refused_;
  absl::Mutex mutex_;
  size_t flight_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int calls_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_map<std::string, Use> uses_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace contextd
