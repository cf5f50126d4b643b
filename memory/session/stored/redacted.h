#pragma once

#include <optional>
#include <string>

#include "memory/session/turn.h"
#include "memory/store/store.h"

// A caller still holds the original of a redacted message, and may send it again: after an edit of an earlier message,
// or as a new conversation. So a redaction is also a ruling of its user's, which knows the original by its fingerprint.
namespace contextd {

// Leaves only `replacement`, and the shape that keeps a request valid.
void Blank(const std::string& replacement, v1::Message& message);

// For that message of the session, in each form in which a client has sent it.
absl::Status RuleRedacted(Transaction& txn, const SessionKey& key, int64_t sequence, const std::string& replacement);

// The turn as it is to be stored, if a message from position `first` up to `end` is one that was redacted. The session
// then gets that ruling too.
absl::StatusOr<std::optional<Turn>> WithoutRedacted(Transaction& txn, const Turn& turn, size_t first, size_t end,
                                                    Session& session);

}  // namespace contextd
