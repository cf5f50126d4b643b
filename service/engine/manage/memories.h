#pragma once

#include <functional>

#include "contextd/v1/memory.pb.h"
#include "memory/background/purger.h"
#include "memory/background/worker.h"
#include "memory/session/stored/short_term.h"
#include "service/engine/proxy/openings.h"

namespace contextd {

// The calls that manage a user's long-term memory. Thread-safe.
class Memories {
 public:
  struct Parts {
    Store& store;
    ShortTerm& short_term;
    Openings& openings;
    LongTerm& long_term;
    Purger& purger;
    Worker& worker;
    std::function<absl::Time()> clock;
  };

  explicit Memories(Parts parts) : parts_(std::move(parts)) {}

  absl::StatusOr<v1::PutMemoryResponse> Put(CallContext& call, const v1::PutMemoryRequest& request);
  absl::StatusOr<v1::GetMemoryResponse> Get(CallContext& call, const v1::GetMemoryRequest& request);
  absl::StatusOr<v1::UpdateMemoryResponse> Update(CallContext& call, const v1::UpdateMemoryRequest& request);
  absl::StatusOr<v1::ListMemoriesResponse> List(CallContext& call, const v1::ListMemoriesRequest& request);
  absl::StatusOr<v1::SearchMemoriesResponse> Search(CallContext& call, const v1::SearchMemoriesRequest& request);
  absl::StatusOr<v1::DeleteMemoryResponse> Delete(CallContext& call, const v1::DeleteMemoryRequest& request);
  absl::StatusOr<v1::ForgetSubjectResponse> Forget(CallContext& call, const v1::ForgetSubjectRequest& request);
  absl::StatusOr<v1::GetPageResponse> GetPage(CallContext& call, const v1::GetPageRequest& request);
  absl::StatusOr<v1::ExportUserResponse> Export(CallContext& call, const v1::ExportUserRequest& request);
  absl::StatusOr<v1::EraseUserResponse> Erase(CallContext& call, const v1::EraseUserRequest& request);

 private:
  const Parts parts_;
};

}  // namespace contextd
