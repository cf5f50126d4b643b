#pragma once

#include <functional>
#include <map>
#include <string>

#include "absl/synchronization/mutex.h"
#include "contextd/v1/calls.pb.h"
#include "memory/rows.h"
#include "memory/store/store.h"

namespace contextd {

// Sums what a tenant's calls have sent and saved. Thread-safe.
class Overview {
 public:
  Overview(Store& store, bool keeps_calls, std::function<absl::Time()> clock)
      : store_(store), keeps_calls_(keeps_calls), clock_(std::move(clock)) {}

  absl::StatusOr<v1::GetOverviewResponse> Get(CallContext& call, const v1::GetOverviewRequest& request);

  absl::StatusOr<v1::DescribeServerResponse> Describe(CallContext& call, const v1::DescribeServerRequest& request);

  void SetAddresses(const std::string& grpc_address, const std::string& http_url);
  void CountFailedAssembly(const std::string& tenant);

 private:
  Store& store_;
  const bool keeps_calls_;
  const std::function<absl::Time()> clock_;
  absl::Mutex mutex_;
  std::map<std::string, int64_t> failed_ ABSL_GUARDED_BY(mutex_);
  v1::DescribeServerResponse server_ ABSL_GUARDED_BY(mutex_);
};

// Visits the tenant's sessions that have changed since that time, newest first, while `visit` returns true. Returns
// whether it stopped at its limit of 2,000.
absl::StatusOr<bool> ForEachRecentSession(const CallContext& call, Store& store, absl::Time since,
                                          absl::FunctionRef<bool(SessionRow&)> visit);

}  // namespace contextd
