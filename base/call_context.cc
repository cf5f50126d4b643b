#include "base/call_context.h"

#include <utility>

namespace contextd {
namespace {

// Asking whether a call is cancelled takes a system call.
constexpr absl::Duration kBetweenAskings = absl::Milliseconds(5);

thread_local CallScope* current = nullptr;

}  // namespace

CallScope::CallScope(absl::Time deadline, std::function<bool()> cancelled)
    : deadline_(deadline), cancelled_(std::move(cancelled)), outer_(std::exchange(current, this)) {}

CallScope::~CallScope() { current = outer_; }

CallScope* CallScope::Current() { return current; }

absl::Status CallScope::Check() {
  if (current == nullptr) return absl::OkStatus();
  const absl::Time now = absl::Now();
  if (now >= current->deadline_) return absl::DeadlineExceededError("the call ran out of time");
  if (now - current->asked_ < kBetweenAskings) return absl::OkStatus();
  if (current->cancelled()) return absl::CancelledError("the caller has gone");
  current->asked_ = now;
  return absl::OkStatus();
}

}  // namespace contextd
