// Debian's Abseil is not built with ThreadSanitizer, which would see none of its locks. The linker sends our calls
// here.

#include <sanitizer/tsan_interface.h>

#include "absl/synchronization/mutex.h"

// NOLINTBEGIN(bugprone-macro-parentheses, misc-use-internal-linkage)
#define WRAP(Result, name, symbol, ...)                    \
  Result Real##name(__VA_ARGS__) asm("__real_" symbol);    \
  Result Wrapped##name(__VA_ARGS__) asm("__wrap_" symbol); \
  Result Wrapped##name(__VA_ARGS__)

using absl::Mutex;

namespace {

// Readers are ordered after writers, and not after each other.
void* Readers(Mutex* mutex) { return reinterpret_cast<char*>(mutex) + 1; }

void Acquire(Mutex* mutex) {
  __tsan_acquire(mutex);
  __tsan_acquire(Readers(mutex));
}

// Abseil tests a condition under the lock, on any thread that is taking or leaving it.
auto Ordered(Mutex* mutex, const absl::Condition& condition) {
  return [mutex, &condition] {
    Acquire(mutex);
    const bool holds = condition.Eval();
    __tsan_release(mutex);
    return holds;
  };
}

}  // namespace

WRAP(void, Lock, "_ZN4absl7debian35Mutex4LockEv", Mutex* mutex) {
  RealLock(mutex);
  Acquire(mutex);
}

WRAP(void, Unlock, "_ZN4absl7debian35Mutex6UnlockEv", Mutex* mutex) {
  __tsan_release(mutex);
  RealUnlock(mutex);
}

WRAP(void, ReaderLock, "_ZN4absl7debian35Mutex10ReaderLockEv", Mutex* mutex) {
  RealReaderLock(mutex);
  __tsan_acquire(mutex);
}

WRAP(void, ReaderUnlock, "_ZN4absl7debian35Mutex12ReaderUnlockEv", Mutex* mutex) {
  __tsan_release(Readers(mutex));
  RealReaderUnlock(mutex);
}

WRAP(bool, Await, "_ZN4absl7debian35Mutex16AwaitWithTimeoutERKNS0_9ConditionENS0_8DurationE", Mutex* mutex,
     const absl::Condition& condition, absl::Duration timeout) {
  const auto ordered = Ordered(mutex, condition);
  const absl::Condition wrapped(&ordered);
  __tsan_release(mutex);
  const bool holds = RealAwait(mutex, wrapped, timeout);
  Acquire(mutex);
  return holds;
}

WRAP(bool, LockWhen, "_ZN4absl7debian35Mutex20LockWhenWithDeadlineERKNS0_9ConditionENS0_4TimeE", Mutex* mutex,
     const absl::Condition& condition, absl::Time deadline) {
  const auto ordered = Ordered(mutex, condition);
  const absl::Condition wrapped(&ordered);
  __tsan_release(mutex);
  const bool holds = RealLockWhen(mutex, wrapped, deadline);
  Acquire(mutex);
  return holds;
}

WRAP(void, LockWhenever, "_ZN4absl7debian35Mutex8LockWhenERKNS0_9ConditionE", Mutex* mutex,
     const absl::Condition& condition) {
  const auto ordered = Ordered(mutex, condition);
  RealLockWhenever(mutex, absl::Condition(&ordered));
  Acquire(mutex);
}

WRAP(bool, WaitAWhile, "_ZN4absl7debian37CondVar15WaitWithTimeoutEPNS0_5MutexENS0_8DurationE", absl::CondVar* variable,
     Mutex* mutex, absl::Duration timeout) {
  __tsan_release(mutex);
  const bool timed_out = RealWaitAWhile(variable, mutex, timeout);
  Acquire(mutex);
  return timed_out;
}

WRAP(void, Notify, "_ZN4absl7debian312Notification6NotifyEv", void* notification) {
  __tsan_release(notification);
  RealNotify(notification);
}

WRAP(void, WaitForNotification, "_ZNK4absl7debian312Notification19WaitForNotificationEv", void* notification) {
  RealWaitForNotification(notification);
  __tsan_acquire(notification);
}

WRAP(void, Wait, "_ZN4absl7debian37CondVar4WaitEPNS0_5MutexE", absl::CondVar* variable, Mutex* mutex) {
  __tsan_release(mutex);
  RealWait(variable, mutex);
  Acquire(mutex);
}
// NOLINTEND(bugprone-macro-parentheses, misc-use-internal-linkage)
