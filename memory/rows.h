#pragma once

#include <limits>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "contextd/storage/call.pb.h"
#include "contextd/storage/digest.pb.h"
#include "contextd/storage/log.pb.h"
#include "contextd/storage/memory.pb.h"
#include "memory/keys.h"

// The plain values that a session's rows are read into. They stand apart from the store, so that code with no I/O
// can use them.
namespace contextd {

// A sequence number after every message.
inline constexpr int64_t kNewest = std::numeric_limits<int64_t>::max();

struct SessionRow {
  SessionKey key;
  // Random, and drawn again by every write. 0: there is no such session.
  int64_t version = 0;
  storage::Session record;
  // The SharedText from which the record's preamble was read, or 0.
  uint64_t shared_preamble = 0;
};

// A proxy's client has changed or dropped a message since it was stored. The log keeps the original, and requests are
// made from this.
struct Revision {
  int64_t sequence = 0;
  // Unset if it is dropped.
  std::optional<v1::Message> message;
  // It was taken back, and not merely trimmed, so it must be neither quoted nor recalled.
  bool retracted = false;
  // Set, in place of the rest, if the client has the message again as it is stored.
  std::optional<storage::LogEntry> restored;
  bool was_dropped = false;
  bool was_retracted = false;
};

struct StoredMessage {
  storage::LogEntry entry;
  // The JSON that it came as, where writing it again would differ: one item, or an array of several.
  std::string original;
  // Set for one that is stored redacted: the ContentFingerprint of the caller's copy.
  std::optional<uint64_t> fingerprint;
};

// A past call. Its number, its time and its last message are in `call.info`.
struct CallRow {
  storage::Call call;
  // It builds on no earlier call.
  bool whole = false;
};

// What was billed for a call, which is named by its number and its last message.
struct CallUsage {
  int64_t call = 0;
  int64_t sequence = 0;
  v1::Usage usage;
};

// Work for the chat server, on a run of one session's messages.
struct Job {
  // These are stored.
  enum class Kind : uint8_t { kSummary = 1, kFacts = 2 };

  SessionKey key;
  Kind kind = Kind::kSummary;
  int64_t first = 0;
  int64_t last = 0;
  // Facts are stored message by message. Those before this one are done.
  int64_t next = 0;
  // Random, and drawn again when one of its messages changes.
  int64_t stamp = 0;
  // Unset when there is no more to try. A summary then waits for a fold.
  std::optional<absl::Time> due;
  int64_t failures = 0;
  // Of the last try.
  std::string error;
  std::optional<storage::Summary> draft;
};

// A cached answer.
struct AnswerRow {
  SessionKey source;
  int64_t sequence = 0;
  bool shared = false;
  std::string agent_id;
  int64_t key = 0;
  std::string question;
  int64_t words = 0;
  absl::Time created;
  absl::Time expires;
  storage::Answer answer;
};

}  // namespace contextd
