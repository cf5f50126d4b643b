#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "contextd/storage/memory.pb.h"
#include "memory/store/tables/answers.h"
#include "memory/store/tables/jobs.h"
#include "memory/store/tables/sessions.h"

namespace contextd {

struct WindowMessage {
  explicit WindowMessage(storage::LogEntry stored);

  const v1::Message& message() const { return entry->message(); }
  int64_t sequence() const { return message().sequence(); }

  std::shared_ptr<const storage::LogEntry> entry;
  // Whatever the assembler last derived from the entry, cached along with it.
  std::shared_ptr<const void> memo;
  // About what it takes in memory, with its memo.
  size_t bytes;
};

// The part of a session that a request is built from.
struct History {
  // Never null.
  std::shared_ptr<const storage::Checkpoint> checkpoint = std::make_shared<storage::Checkpoint>();
  // The pinned message, if any, then every message that is not folded.
  std::vector<WindowMessage> window;
  // Whatever the assembler last derived from the checkpoint.
  std::shared_ptr<const void> memo;
};

// What has been done to a Session beyond its record, for ShortTerm::Commit to store.
struct SessionChanges {
  std::optional<int64_t> rewound_to;
  std::vector<StoredMessage> appended;
  std::string request_id;
  int64_t request_fingerprint = 0;
  bool folded = false;
  // None of it is to be stored.
  bool discard = false;
  std::vector<storage::Memory> memories;
  std::optional<AnswerRow> answer;
  int64_t most_answers = 0;
  std::vector<Job> new_jobs;
  std::vector<Job> spent_jobs;
};

// One call's private copy of a session. Nothing done to it is stored, or seen by others, until it is committed.
struct Session : SessionRow {
  // Replaces the checkpoint, and drops from the window what it folds.
  void Adopt(storage::Checkpoint checkpoint, v1::EpochCause cause = v1::EPOCH_CAUSE_FOLD);

  // Whether this call has rewound past that message. What was derived from it is in the store until the commit.
  bool HasRetracted(const std::string& session, int64_t sequence) const {
    return session == key.session && sequence > changes.rewound_to.value_or(kNewest);
  }
  // Makes the next request start an epoch.
  void AddCause(v1::EpochCause cause);

  // Empty unless ShortTerm::LoadHistory filled it.
  History history;
  // Likewise: those that no fold has taken yet.
  std::vector<Job> summary_jobs;
  SessionChanges changes;
  // The record as it was read, to tell whether there is anything to commit.
  std::string stored_record;
};

}  // namespace contextd
