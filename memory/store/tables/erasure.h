#pragma once

#include <vector>

#include "contextd/v1/memory.pb.h"
#include "memory/store/tables/users.h"

namespace contextd {

// Deletes every row of the user, in short transactions, and then owes a purge. Until the last of them, the user's
// writes are refused. If it fails after the first, ContinueErasure does the rest.
absl::StatusOr<v1::EraseUserResponse> EraseUser(const CallContext& call, Store& store, const UserKey& key);
// Takes one step of each erasure that is unfinished. False if there is none.
absl::StatusOr<bool> ContinueErasure(const CallContext& call, Store& store);

absl::StatusOr<std::vector<UserKey>> ReadUsersBeingErased(Transaction& txn);

absl::Status OwePurge(Transaction& txn);
// A stamp for each purge that is owed. They say nothing of whose it is.
absl::StatusOr<std::vector<int64_t>> ReadOwedPurges(Transaction& txn);
absl::Status DeleteOwedPurges(Transaction& txn, absl::Span<const int64_t> stamps);

}  // namespace contextd
