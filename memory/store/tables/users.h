#pragma once

#include <utility>
#include <vector>

#include "memory/keys.h"
#include "memory/store/store.h"

namespace contextd {

// The generation of a user whose erasure has begun and not ended.
inline constexpr int64_t kBeingErased = -1;

// What a cache checks to learn whether a user's data has changed. All zero for an unknown user.
struct UserRow {
  // Random, so that a user who is erased and returns is never taken for the old one.
  int64_t generation = 0;
  // Raised by every write.
  int64_t revision = 0;
  int64_t last_memory = 0;
  // The revision that last deleted a memory.
  int64_t last_deletion = 0;
};

absl::StatusOr<UserRow> ReadUser(Transaction& txn, const UserKey& key);

// The tenant's users after `after` whose ids hold `contains`, which is in lower case, each with a count of sessions.
absl::StatusOr<std::vector<std::pair<std::string, int64_t>>> FindUsersAfter(Transaction& txn, const UserKey& after,
                                                                            absl::string_view contains, int64_t limit);

// The first step of every write to a user's data: creates or locks their row, and raises its revision. A user,
// unlike a collection, may be partly erased, so their writes go through WriteAsUser.
absl::StatusOr<UserRow> BeginUserWrite(Transaction& txn, const UserKey& key);

// The same for background work, which must not bring an erased user back: all zero if they have gone.
absl::StatusOr<UserRow> ContinueUserWrite(Transaction& txn, const UserKey& key);

}  // namespace contextd
