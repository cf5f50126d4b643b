#include "memory/background/give_way.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <ctime>

#include "absl/time/clock.h"

namespace contextd {
namespace {

constexpr int32_t kNiceness = 10;
// From Linux 6.6 a thread that wakes waits out the running one's time slice, however nice that one is. From 6.12 it
// need not, if that slice is longer than its own. Earlier kernels ignore this.
constexpr uint64_t kSliceNanoseconds = 10'000'000;

// See sched_setattr(2), which glibc 2.36 does not declare.
struct Scheduling {
  uint32_t size, policy;
  uint64_t flags;
  int32_t niceness;
  uint32_t priority;
  uint64_t slice, deadline, period;
};

absl::Duration ThreadTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return absl::DurationFromTimespec(time);
}

}  // namespace

void Courtesy::Run(const std::function<void()>& work) {
  constexpr int kFloorDivisor = 4;
  constexpr absl::Duration kMostOwed = absl::Seconds(30);
  const auto timed = [&] {
    const absl::Duration before = ThreadTime();
    work();
    return ThreadTime() - before;
  };
  const absl::Time start = absl::Now();
  const absl::Duration used = owed_ > absl::ZeroDuration() ? timed() : GivingWay(timed);
  owed_ = std::clamp(owed_ + ((absl::Now() - start) / kFloorDivisor) - used, absl::ZeroDuration(), kMostOwed);
}

void GiveWay() {
  const Scheduling wanted{.size = sizeof(Scheduling), .niceness = kNiceness, .slice = kSliceNanoseconds};
  syscall(SYS_sched_setattr, 0, &wanted, 0);  // If it is refused, only latency is lost.
}

}  // namespace contextd
