#include "base/call_context.h"

#include <algorithm>
#include <utility>

namespace contextd {
namespace {

// Asking whether a call is cancelled takes a system call.
constexpr absl::Duration kBetweenPolls = absl::Milliseconds(5);
constexpr absl::Duration kBetweenPollsInWait = absl::Milliseconds(100);

}  // namespace

CallContext::CallContext(std::string tenant, absl::Time deadline, std::function<bool()> cancelled)
    : tenant_(std::move(tenant)), deadline_(deadline), cancelled_(std::move(cancelled)) {}

CallContext CallContext::InBackground() {
  CallContext call;
  call.in_background_ = true;
  return call;
}

absl::Status CallContext::LockWhen(absl::Mutex& mutex, const absl::Condition& condition) const {
  while (!mutex.LockWhenWithDeadline(condition, std::min(deadline_, absl::Now() + kBetweenPollsInWait))) {
    mutex.Unlock();
    if (absl::Status status = Check(); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status CallContext::Check() const {
  const absl::Time now = absl::Now();
  if (now >= deadline_) return absl::DeadlineExceededError("the call ran out of time");
  if (!cancelled_ || now - last_polled_ < kBetweenPolls) return absl::OkStatus();
  if (cancelled_()) return absl::CancelledError("the caller has gone");
  last_polled_ = now;
  return absl::OkStatus();
}

}  // namespace contextd
