#include "service/frontdoor/admission.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "base/status.h"

namespace contextd {

namespace {

// --max_calls bounds the memory of requests up to the first size. Those up to the second have half as much room again,
// so that a few huge ones do not shut out the usual ones.
constexpr size_t kSmallRequest = 64 << 10;
constexpr size_t kUsualRequest = 2 << 20;

}  // namespace

absl::Status Admission::Refuse(const Tenant& tenant, const char* reason, absl::string_view message) const {
  refused_(tenant.name, reason);
  absl::Status status = absl::ResourceExhaustedError(message);
  status.SetPayload(kRefusal, absl::Cord());
  return status;
}

absl::StatusOr<Admission::Hold> Admission::Carry(const Tenant& tenant, size_t bytes) {
  if (bytes <= kSmallRequest) return Hold();
  const absl::MutexLock lock(&mutex_);
  if (flight_bytes_ > 0 &&
      flight_bytes_ + bytes > max_flight_bytes_ + (bytes <= kUsualRequest ? max_flight_bytes_ / 2 : 0))
    return Refuse(tenant, "bytes",
                  absl::StrCat("the server is at --max_flight_mb (", max_flight_bytes_ >> 20, "); try again shortly"));
  flight_bytes_ += bytes;
  return Hold(this, [this, bytes](void* /*admission*/) {
    const absl::MutexLock releasing(&mutex_);
    flight_bytes_ -= bytes;
  });
}

absl::Status Admission::Charge(const Tenant& tenant, int64_t bytes) {
  const absl::MutexLock lock(&mutex_);
  Use& use = uses_[tenant.name];
  if (static_cast<double>(use.stored + use.storing + bytes) > tenant.storage_mb * (1 << 20))
    return Refuse(tenant, "storage",
                  absl::StrCat("this would take the tenant past its storage_mb (", tenant.storage_mb,
                               "); delete sessions or documents, or raise it"));
  use.storing += bytes;
  return absl::OkStatus();
}

absl::Status Admission::Admit(const Tenant& tenant) {
  const auto refuse = [&](const char* reason, const auto&... message) {
    return Refuse(tenant, reason, absl::StrCat(message...));
  };
  const absl::MutexLock lock(&mutex_);
  Use& use = uses_[tenant.name];
  if (calls_ >= max_calls_)
    return refuse("overload", "the server is at --max_calls (", max_calls_, "); try again shortly");
  if (tenant.max_calls > 0 && use.calls >= tenant.max_calls)
    return refuse("max_calls", "the tenant is at its max_calls (", tenant.max_calls, "); try again shortly");
  if (const double rate = tenant.calls_per_second; rate > 0) {
    const absl::Time now = absl::Now();
    const double seconds = std::max(absl::ToDoubleSeconds(now - std::exchange(use.counted, now)), 0.0);
    use.credit = std::min(use.credit + (seconds * rate), std::max(rate, 1.0));
    if (use.credit < 1)
      return refuse("rate", "the tenant is over its calls_per_second (", rate, "); try again shortly");
    --use.credit;
  }
  ++calls_;
  ++use.calls;
  return absl::OkStatus();
}

absl::Status Admission::Run(const Tenant& tenant, CallContext& call, absl::FunctionRef<absl::Status()> work) {
  RETURN_IF_ERROR(Admit(tenant));
  int64_t bytes = 0;
  if (tenant.storage_mb > 0) {
    // A call that tries its commit again is charged once.
    call.quota = [&](size_t wanted) -> absl::Status {
      const int64_t more = static_cast<int64_t>(wanted) - bytes;
      if (more > 0) RETURN_IF_ERROR(Charge(tenant, more));
      bytes += std::max<int64_t>(more, 0);
      return absl::OkStatus();
    };
  }
  absl::Status status = work();
  call.quota = nullptr;
  const absl::MutexLock lock(&mutex_);
  Use& use = uses_[tenant.name];
  --calls_;
  --use.calls;
  use.storing -= bytes;
  use.stored += status.ok() ? bytes : 0;
  return status;
}

absl::StatusOr<int64_t> Admission::Recount(const std::string& tenant,
                                           absl::FunctionRef<absl::StatusOr<int64_t>()> measure) {
  int64_t before = 0;
  {
    const absl::MutexLock lock(&mutex_);
    before = uses_[tenant].stored;
  }
  ASSIGN_OR_RETURN(const int64_t measured, measure());
  const absl::MutexLock lock(&mutex_);
  uses_[tenant].stored += measured - before;
  return measured;
}

}  // namespace contextd
