#pragma once

#include <cstdint>
#include <functional>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"

namespace contextd {

// A thread that repeats a step until it is destroyed, and rests for a second after one that did no work.
class Background {
 public:
  // In rising order of importance.
  enum class Result : uint8_t {
    kIdle,
    kWorked,
    // Wake does not end the rest that follows.
    kFailed,
  };

  // For work that returns whether there was any. Logs a failure.
  static Result ResultOf(const absl::StatusOr<bool>& worked);

  // Starts at once, so its owner must declare it last.
  explicit Background(std::function<Result()> step);
  ~Background();

  // Says that there may be work.
  void Wake();

 private:
  void Run();

  const std::function<Result()> step_;
  absl::Mutex mutex_;
  bool woken_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace contextd
