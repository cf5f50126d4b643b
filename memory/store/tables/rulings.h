#pragma once

#include <map>
#include <optional>
#include <string>

#include "contextd/storage/memory.pb.h"
#include "memory/keys.h"
#include "memory/store/store.h"

// The rows of storage::Ruling. Each is under the stem of its session, which all of that session's branches share.
namespace contextd {

// `sequence` is that of a message which no summary or fact may tell of, or else 0.
absl::Status WriteRuling(Transaction& txn, const SessionKey& stem, int64_t sequence, uint64_t subject,
                         const storage::Ruling& ruling);

absl::StatusOr<bool> HasRulings(Transaction& txn, const UserKey& key);
// Whether there is one on a message from `first` to `last`.
absl::StatusOr<bool> HasRulingOn(Transaction& txn, const SessionKey& stem, int64_t first, int64_t last);
// That of this session or, if `of_any` and it has none, of any other.
absl::StatusOr<std::optional<storage::Ruling>> ReadRuling(Transaction& txn, const SessionKey& stem, uint64_t subject,
                                                          bool of_any);

struct RedactionRow {
  std::string stem;
  storage::Ruling ruling;
};
// By the fingerprint of the message.
using Redactions = std::multimap<uint64_t, RedactionRow>;
absl::StatusOr<Redactions> ReadRedactions(Transaction& txn, const UserKey& key);

// Makes those on a message deletions, which hold no text.
absl::Status RedactRulings(Transaction& txn, const SessionKey& stem, int64_t sequence);
absl::Status DeleteRulings(Transaction& txn, const SessionKey& stem);

}  // namespace contextd
