#include "memory/background/janitor.h"

#include <algorithm>

#include "memory/background/upgrade_memories.h"
#include "memory/calls/expiry.h"
#include "memory/store/tables/answers.h"
#include "memory/store/tables/erasure.h"
#include "memory/store/tables/memories.h"

namespace contextd {
namespace {

constexpr int64_t kBatch = 32;
// Erasures wait this long to share a purge.
constexpr absl::Duration kPurgeInterval = absl::Seconds(20);
// An index goes when it has not been searched for between one and two of these.
constexpr absl::Duration kEvictionInterval = absl::Minutes(10);

}  // namespace

Janitor::Janitor(Store& store, ShortTerm& short_term, LongTerm& long_term, Purger& purger,
                 absl::Duration calls_retention, std::function<absl::Time()> clock)
    : store_(store),
      short_term_(short_term),
      long_term_(long_term),
      purger_(purger),
      calls_retention_(calls_retention),
      clock_(std::move(clock)),
      thread_([this] { return Step(); }) {}

// One kind of work that keeps failing must not stop the others.
Background::Result Janitor::Step() {
  Background::Result result = Background::Result::kIdle;
  for (const absl::StatusOr<bool>& worked :
       {ContinueErasure(call_, store_), Tidy(), DeleteExpired(), ExpireCalls(), UpgradeMemories(call_, store_)})
    result = std::max(result, Background::ResultOf(worked));
  return result;
}

absl::StatusOr<bool> Janitor::Tidy() {
  const absl::Time now = clock_();
  if (now >= next_eviction_) {
    next_eviction_ = now + kEvictionInterval;
    long_term_.EvictIdle();
  }
  if (now >= next_purge_) {
    next_purge_ = now + kPurgeInterval;
    RETURN_IF_ERROR(store_.Claim(call_, "tidy", [&]() -> absl::Status {
      RETURN_IF_ERROR(purger_.Purge(call_));
      ASSIGN_OR_RETURN(const bool expired,
                       store_.Fetch(call_, [&](Transaction& txn) { return HasExpiredAnswers(txn, now); }));
      return expired ? store_.Write(call_, [&](Transaction& txn) { return DeleteExpiredAnswers(txn, now); })
                     : absl::OkStatus();
    }));
  }
  return false;
}

absl::StatusOr<bool> Janitor::ExpireCalls() {
  if (calls_retention_ == absl::InfiniteDuration()) return false;
  ASSIGN_OR_RETURN(const size_t sessions, short_term_.DeleteIdle(call_, std::nullopt, clock_() - calls_retention_));
  return sessions > 0 ? true : DeleteExpiredCalls(call_, store_, clock_(), calls_retention_);
}

absl::StatusOr<bool> Janitor::DeleteExpired() {
  const absl::Time now = clock_();
  ASSIGN_OR_RETURN(auto expired, store_.Fetch(call_, [&](Transaction& txn) { return ReadExpired(txn, now, kBatch); }));
  if (expired.empty()) return false;
  std::ranges::sort(expired, {}, [](const auto& each) { return std::tie(each.first.tenant, each.first.user); });
  return store_.Change(call_, [&](Transaction& txn) -> absl::StatusOr<bool> {
    for (const auto& [key, id] : expired) {
      RETURN_IF_ERROR(ContinueUserWrite(txn, key).status());
      // Its user may have been erased meanwhile, and the id given to another.
      ASSIGN_OR_RETURN(const std::optional<storage::Memory> memory, ReadMemory(txn, key, id));
      if (memory && HasExpired(*memory, now)) RETURN_IF_ERROR(DeleteMemory(txn, key, id));
    }
    return true;
  });
}

}  // namespace contextd
