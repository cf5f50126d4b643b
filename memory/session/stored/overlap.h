#pragma once

#include <vector>

#include "memory/rows.h"
#include "memory/store/store.h"

// Compares a log with a caller's whole history.
namespace contextd {

// A caller's messages, which it borrows, with the ContentFingerprint of each.
struct Fingerprinted {
  explicit Fingerprinted(absl::Span<const StoredMessage> all);

  absl::Span<const StoredMessage> messages;
  std::vector<uint64_t> fingerprints;
};

// How far the two agree, as positions in each.
struct Overlap {
  size_t in_log = 0;
  size_t given = 0;
  // The number in the log of each of those that were given.
  std::vector<int64_t> sequences;
  // What the caller has changed in that part since the last time, in order.
  std::vector<Revision> revisions;
};

// A backend's history ends the agreement at its first difference. A proxy's client may also have shortened or dropped
// a message, which shows in that the two agree again after it.
enum class Differences : uint8_t { kEnd, kFollow };

// A caller may have dropped its oldest messages. Then what it has left matches the log further on, to the log's end or
// for too long to be chance. The first `agreed` are known to be the log's.
absl::StatusOr<Overlap> MatchLog(Transaction& txn, const SessionKey& key, const Fingerprinted& given,
                                 Differences differences, size_t agreed = 0);

inline bool IsReply(const StoredMessage& row) { return row.entry.message().role() == v1::ROLE_ASSISTANT; }

// What a reply said and called, however a client spaces, splits or numbers it.
std::string Gist(absl::Span<const StoredMessage> reply);

}  // namespace contextd
