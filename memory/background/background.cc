#include "memory/background/background.h"

#include <spdlog/spdlog.h>

#include "base/json.h"

namespace contextd {

Background::Result Background::ResultOf(const absl::StatusOr<bool>& worked) {
  if (worked.ok()) return *worked ? Result::kWorked : Result::kIdle;
  spdlog::error(R"("event":"background_failed","error":{})", Quoted(worked.status().ToString()));
  return Result::kFailed;
}

Background::Background(std::function<Result()> step) : step_(std::move(step)), thread_([this] { Run(); }) {}

Background::~Background() {
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = woken_ = true;
  }
  thread_.join();
}

void Background::Wake() {
  const absl::MutexLock lock(&mutex_);
  woken_ = true;
}

void Background::Run() {
  while (true) {
    const Result result = step_();
    const absl::MutexLock lock(&mutex_);
    if (result != Result::kWorked)
      mutex_.AwaitWithTimeout(absl::Condition(result == Result::kFailed ? &stopping_ : &woken_), absl::Seconds(1));
    if (stopping_) return;
    woken_ = false;
  }
}

}  // namespace contextd
