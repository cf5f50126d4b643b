#pragma once

#include <string>

#include "memory/session/session.h"
#include "memory/session/stored/overlap.h"

// Finds the session that a whole history continues.
namespace contextd {

struct Branch {
  // With version 0, the session is yet to be made.
  SessionRow row;
  Overlap overlap;
  // The log has messages beyond those that agree, which must be kept. See forks.h.
  bool forks = false;
  // Those are not abandoned: their call is still going on.
  bool parallel = false;
  // The fingerprint of the client's copy of the log's last reply, where it got that joined to hidden rounds or without
  // some calls. It must be stored by AdoptEcho.
  std::optional<uint64_t> echo;
  // See Turn::links. The first is a hash of all the messages.
  std::vector<int64_t> links;
};

// `messages` have no opening system message. `named` is the caller's own id for the conversation, or empty.
absl::StatusOr<Branch> FindBranch(Transaction& txn, const UserKey& user, const std::string& named,
                                  absl::Span<const StoredMessage> messages, absl::Time now);

// For the record that the call leaves. `sequences` has the number in its log of each of the messages.
void NoteAgreement(const Branch& branch, absl::Span<const int64_t> sequences, storage::Session& record);

// An id under that one, or with none an id for a conversation that has no name.
std::string NewId(const std::string& stem);

// The sessions that the proxy has made under this one's id.
absl::StatusOr<std::vector<SessionKey>> ReadBranches(Transaction& txn, const SessionKey& key);

// ABORTED if the session has changed since it was found.
absl::Status CheckUnchanged(Transaction& txn, const Branch& branch);

// Makes the client's copy match the log's last message from now on. It comes before the session's commit.
absl::Status AdoptEcho(Transaction& txn, const Branch& branch);

}  // namespace contextd
