#pragma once

#include <string>
#include <vector>

#include "memory/keys.h"
#include "memory/store/store.h"

// A link is a hash of the messages up to some point of a session, by which a request without an id finds it. Links are
// only hints, so an export leaves them out.
namespace contextd {

absl::Status InsertLink(Transaction& txn, const SessionKey& key, int64_t sequence, int64_t link, int64_t created);

// The sessions that have it, newest first.
absl::StatusOr<std::vector<std::string>> ReadLinked(Transaction& txn, const UserKey& key, int64_t link, int64_t limit);

// Gives `other` the session's links after message `shared`.
absl::Status MoveLinks(Transaction& txn, const SessionKey& key, int64_t shared, const std::string& other);

}  // namespace contextd
