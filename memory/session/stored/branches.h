#pragma once

#include <string>

#include "memory/session/stored/apply_turn.h"

// Finds the session that a whole history continues, and keeps what it would otherwise overwrite.
namespace contextd {

struct Branch {
  // With version 0, the session is yet to be made.
  SessionRow row;
  Overlap overlap;
  // The log has messages beyond those that agree, which must be kept by SetAside.
  bool forks = false;
  // The fingerprint of the client's copy of the log's last reply, where it got that joined to hidden rounds or without
  // some calls. It must be stored by AdoptEcho.
  std::optional<uint64_t> echo;
};

// `messages` have no opening system message. `named` is the caller's own id for the conversation, or empty.
absl::StatusOr<Branch> FindBranch(Transaction& txn, const UserKey& user, const std::string& named,
                                  absl::Span<const StoredMessage> messages);

// What the ids of a session and of all its forks start with.
absl::string_view StemOf(absl::string_view session);

// The sessions that the proxy has made under this one's id.
absl::StatusOr<std::vector<SessionKey>> ReadBranches(Transaction& txn, const SessionKey& key);

// The links of a session that ends with `messages`.
std::vector<int64_t> LinksOf(const std::string& named, absl::Span<const StoredMessage> messages);

// Makes the client's copy match the log's last message from now on. This and SetAside open the session's commit.
absl::Status AdoptEcho(Transaction& txn, const Branch& branch);

// Copies the session as it stands to a new id, so that the newest branch keeps the old id and all that is cached under
// it. A session that is its own memory namespace gives the copy another. ABORTED if it has changed since it was found.
absl::Status SetAside(Transaction& txn, const Branch& branch, const TokenCounter& counter);

}  // namespace contextd
