#pragma once

#include <functional>
#include <map>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace contextd {

// What belongs to the call that the current thread is serving, for the depths that must know of it: the store,
// long loops and models. It is the thread's current scope for as long as it lives.
class CallScope {
 public:
  explicit CallScope(absl::Time deadline = absl::InfiniteFuture(), std::function<bool()> cancelled = nullptr);
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope();

  // Null on a background thread.
  static CallScope* Current();

  // An error once the current call, if there is one, has run out of time or been cancelled. Cheap enough for a loop.
  static absl::Status Check();

  absl::Time deadline() const { return deadline_; }
  bool cancelled() const { return cancelled_ && cancelled_(); }

  // By model server: how long the call has waited for it, and the first thing that went wrong.
  std::map<std::string, absl::Duration> waited;
  std::map<std::string, std::string> troubles;
  // By text. Routing, rules, knowledge and memory all embed the same request.
  absl::flat_hash_map<std::string, std::string> vectors;

 private:
  const absl::Time deadline_;
  const std::function<bool()> cancelled_;
  CallScope* const outer_;
  absl::Time asked_ = absl::Now();
};

}  // namespace contextd
