#pragma once

#include <functional>

#include "memory/background/background.h"
#include "memory/background/purger.h"
#include "memory/long_term/long_term.h"
#include "memory/session/stored/short_term.h"

namespace contextd {

// The thread that finishes erasures and upgrades, purges, and drops what has expired or lies idle. It never waits for a
// model.
class Janitor {
 public:
  // The arguments must outlive it. Past calls and idle transient sessions are kept for `calls_retention`, which may be
  // infinite.
  Janitor(Store& store, ShortTerm& short_term, LongTerm& long_term, Purger& purger, absl::Duration calls_retention,
          std::function<absl::Time()> clock);

 private:
  Background::Result Step();
  // Each returns whether it may have more to do at once.
  absl::StatusOr<bool> DeleteExpired();
  absl::StatusOr<bool> ExpireCalls();
  absl::StatusOr<bool> Tidy();

  Store& store_;
  ShortTerm& short_term_;
  LongTerm& long_term_;
  Purger& purger_;
  const absl::Duration calls_retention_;
  const std::function<absl::Time()> clock_;
  const CallContext call_ = CallContext::InBackground();
  // The first purge is at once, for what a crash left owed.
  absl::Time next_purge_ = absl::InfinitePast();
  absl::Time next_eviction_ = absl::InfinitePast();
  Background thread_;
};

}  // namespace contextd
