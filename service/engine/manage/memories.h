#pragma once

#include <functional>

#include "contextd/v1/memory.pb.h"
#include "memory/background/worker.h"
#include "memory/session/short_term.h"

namespace contextd {

// The calls that manage a user's long-term memory. Thread-safe.
class Memories {
 public:
  struct Parts {
    Store& store;
    ShortTerm& short_term;
    LongTerm& long_term;
    Purger& purger;
    Worker& worker;
    std::function<absl::Time()> clock;
  };

  explicit Memories(Parts parts) : parts_(std::move(parts)) {}

  absl::StatusOr<v1::PutMemoryResponse> Put(const std::string& tenant, const v1::PutMemoryRequest& request) const;
  absl::StatusOr<v1::GetMemoryResponse> Get(const std::string& tenant, const v1::GetMemoryRequest& request) const;
  absl::StatusOr<v1::UpdateMemoryResponse> Update(const std::string& tenant,
                                                  const v1::UpdateMemoryRequest& request) const;
  absl::StatusOr<v1::ListMemoriesResponse> List(const std::string& tenant,
                                                const v1::ListMemoriesRequest& request) const;
  absl::StatusOr<v1::SearchMemoriesResponse> Search(const std::string& tenant,
                                                    const v1::SearchMemoriesRequest& request) const;
  absl::StatusOr<v1::DeleteMemoryResponse> Delete(const std::string& tenant,
                                                  const v1::DeleteMemoryRequest& request) const;
  absl::StatusOr<v1::EraseUserResponse> Erase(const std::string& tenant, const v1::EraseUserRequest& request) const;

 private:
  const Parts parts_;
};

}  // namespace contextd
