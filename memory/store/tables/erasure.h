#pragma once

#include <vector>

#include "contextd/v1/memory.pb.h"
#include "memory/store/tables/users.h"

namespace contextd {

// Deletes every row of the user and, if there were any, records that a purge is owed.
absl::StatusOr<v1::EraseUserResponse> EraseUserRows(Transaction& txn, const UserKey& key);

// A stamp for each purge that is owed. They say nothing of whose it is.
absl::StatusOr<std::vector<int64_t>> ReadOwedPurges(Transaction& txn);
absl::Status DeleteOwedPurges(Transaction& txn, absl::Span<const int64_t> stamps);

}  // namespace contextd
