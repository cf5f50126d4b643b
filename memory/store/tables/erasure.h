#pragma once

#include <vector>

#include "contextd/v1/memory.pb.h"
#include "memory/store/tables/users.h"

namespace contextd {

// Those that hold a user's rows, as a list for SQL.
std::string TablesOfUsers();

// Deletes every row of the user, in short transactions, and then owes a purge. If it fails after the first,
// ContinueErasure or the user's next write does the rest.
absl::StatusOr<v1::EraseUserResponse> EraseUser(const CallContext& call, Store& store, const UserKey& key);
// Takes one step of each erasure that is unfinished. False if there is none.
absl::StatusOr<bool> ContinueErasure(const CallContext& call, Store& store);

// Store::Write, with BeginUserWrite before `work`. If the user is being erased, it finishes that first.
absl::Status WriteAsUser(const CallContext& call, Store& store, const UserKey& key,
                         absl::FunctionRef<absl::Status(Transaction&, const UserRow&)> work);

absl::StatusOr<std::vector<UserKey>> ReadUsersBeingErased(Transaction& txn);

absl::Status OwePurge(Transaction& txn);
// A stamp for each purge that is owed. They say nothing of whose it is.
absl::StatusOr<std::vector<int64_t>> ReadOwedPurges(Transaction& txn);
absl::Status DeleteOwedPurges(Transaction& txn, absl::Span<const int64_t> stamps);

}  // namespace contextd
