#pragma once

#include <functional>
#include <map>

#include "contextd/v1/audit.pb.h"
#include "memory/background/background.h"
#include "memory/store/store.h"
#include "service/agent/catalog.h"

namespace contextd {

// The sums of every tenant's calls by day. They are written about once a second, so that calls do not wait for each
// other on one row. Thread-safe.
class Ledger {
 public:
  // The store and the catalog must outlive it.
  Ledger(Store& store, const Catalog& catalog, std::function<absl::Time()> clock);

  void Post(const std::string& tenant, const v1::Savings& more);

  // Writes what has been posted. If that fails, it is kept for the next time.
  absl::Status Flush(const CallContext& call);

  absl::StatusOr<v1::GetSavingsResponse> GetSavings(CallContext& call, const v1::GetSavingsRequest& request);

 private:
  // By tenant, day, model, agent and shadow mode.
  using Sums = std::map<std::tuple<std::string, std::string, std::string, std::string, bool>, v1::Savings>;

  Store& store_;
  const Catalog& catalog_;
  const std::function<absl::Time()> clock_;
  // Held for a whole flush, so that a reader waits for one that is under way.
  absl::Mutex flushing_;
  absl::Mutex mutex_;
  Sums posted_ ABSL_GUARDED_BY(mutex_);
  Background thread_;
};

}  // namespace contextd
