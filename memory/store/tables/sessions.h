#pragma once

#include <string>
#include <vector>

#include "contextd/storage/log.pb.h"
#include "memory/keys.h"
#include "memory/rows.h"
#include "memory/store/store.h"

// The rows of a session: its record, messages, request ids and checkpoints. Reading a branch reads what it shares with
// its parent too. See storage::Parent.
namespace contextd {

absl::StatusOr<SessionRow> ReadSession(Transaction& txn, const SessionKey& key);
// NOT_FOUND where ReadSession gives version 0.
absl::StatusOr<SessionRow> ReadExistingSession(Transaction& txn, const SessionKey& key);
// False, and nothing written, unless the stored version is still `row.version`.
absl::StatusOr<bool> WriteSession(Transaction& txn, const SessionRow& row);
// Which of a tenant's sessions to read.
struct SessionFilter {
  // Empty: any user's.
  std::string user;
  // In lower case. The user's id or the session's must hold it.
  std::string contains;
};

// Those that pass and sort after `after`, by their ids.
absl::StatusOr<std::vector<SessionRow>> FindSessionsAfter(Transaction& txn, const SessionFilter& filter,
                                                          const SessionKey& after, int64_t limit);

// Those that pass, newest first, from the one after `after`, which was last written at `updated`.
absl::StatusOr<std::vector<SessionRow>> FindSessionsBefore(Transaction& txn, const SessionFilter& filter,
                                                           int64_t updated, const SessionKey& after, int64_t limit);

// Those last written before that time, in microseconds.
absl::StatusOr<std::vector<SessionKey>> ReadIdleSessions(Transaction& txn, const std::string& tenant, int64_t before,
                                                         int64_t limit);
// The same of any tenant's transient ones. See storage::Session.
absl::StatusOr<std::vector<SessionKey>> ReadIdleTransientSessions(Transaction& txn, int64_t before, int64_t limit);
// Those that an earlier release began, and whose memories are yet to be brought up to date. The newest come first.
absl::StatusOr<std::vector<SessionKey>> ReadUnpagedSessions(Transaction& txn, int64_t limit);
absl::StatusOr<int64_t> CountUnpagedSessions(Transaction& txn);
absl::Status MarkPaged(Transaction& txn, const SessionKey& key);
// The user's sessions whose ids go on from that of `prefix`.
absl::StatusOr<std::vector<SessionKey>> ReadSessionsUnder(Transaction& txn, const SessionKey& prefix);
// The branches that share messages after `sequence` with it.
absl::StatusOr<std::vector<SessionKey>> ReadChildren(Transaction& txn, const SessionKey& key, int64_t sequence);
// Gives `other` a copy of the messages from `first` to `last`, and of the checkpoints that were made at them.
absl::Status CopyMessages(Transaction& txn, const SessionKey& key, int64_t first, int64_t last,
                          const std::string& other);
// With its messages, revisions, request ids, checkpoints, links, jobs, calls and texts.
absl::Status DeleteSessionRows(Transaction& txn, const SessionKey& key);

absl::Status InsertMessage(Transaction& txn, const SessionKey& key, const StoredMessage& row);
// Forgets the original, but not its fingerprint: a whole-history caller that still holds it must not bring it back.
absl::Status ReplaceMessage(Transaction& txn, const SessionKey& key, const storage::LogEntry& entry);
// A whole-history caller's message with this fingerprint is then taken for it.
absl::Status SetFingerprint(Transaction& txn, const SessionKey& key, int64_t sequence, uint64_t fingerprint);
// Messages `first` to `last`, in order.
absl::Status ReadEntries(Transaction& txn, const SessionKey& key, int64_t first, int64_t last,
                         absl::FunctionRef<void(storage::LogEntry)> each);
// NOT_FOUND if there is no such message.
absl::StatusOr<StoredMessage> ReadMessage(Transaction& txn, const SessionKey& key, int64_t sequence);
// The ContentFingerprint of every message from `first` on, in order.
absl::StatusOr<std::vector<uint64_t>> ReadFingerprints(Transaction& txn, const SessionKey& key, int64_t first = 1);
// Deletes its own messages, revisions, checkpoints, links and jobs after `sequence`.
absl::Status TruncateSession(Transaction& txn, const SessionKey& key, int64_t sequence);

// 0 for an unknown request id.
absl::StatusOr<int64_t> ReadRequestFingerprint(Transaction& txn, const SessionKey& key, absl::string_view request_id);
absl::Status InsertRequest(Transaction& txn, const SessionKey& key, absl::string_view request_id, int64_t fingerprint);

// The newest made at or before `sequence`; an empty one if there is none.
absl::StatusOr<storage::Checkpoint> ReadCheckpoint(Transaction& txn, const SessionKey& key, int64_t sequence);
absl::Status WriteCheckpoint(Transaction& txn, const SessionKey& key, const storage::Checkpoint& checkpoint);

}  // namespace contextd
