#include "service/frontdoor/admission.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "base/status.h"

namespace contextd {

absl::Status Admission::Admit(const Tenant& tenant, int64_t bytes) {
  const auto refuse = [&](const char* reason, const auto&... message) {
    refused_(tenant.name, reason);
    return absl::ResourceExhaustedError(absl::StrCat(message...));
  };
  const absl::MutexLock lock(&mutex_);
  Use& use = uses_[tenant.name];
  if (calls_ >= max_calls_)
    return refuse("overload", "the server is at --max_calls (", max_calls_, "); try again shortly");
  if (tenant.max_calls > 0 && use.calls >= tenant.max_calls)
    return refuse("max_calls", "the tenant is at its max_calls (", tenant.max_calls, "); try again shortly");
  if (tenant.storage_mb > 0 && bytes > 0 &&
      static_cast<double>(use.stored + use.storing + bytes) > tenant.storage_mb * (1 << 20))
    return refuse("storage", "this would take the tenant past its storage_mb (", tenant.storage_mb,
                  "); delete sessions or documents, or raise it");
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
  use.storing += bytes;
  return absl::OkStatus();
}

absl::Status Admission::Run(const Tenant& tenant, int64_t bytes, absl::FunctionRef<absl::Status()> work) {
  RETURN_IF_ERROR(Admit(tenant, bytes));
  absl::Status status = work();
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
