#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "contextd/storage/digest.pb.h"
#include "memory/keys.h"
#include "memory/store/store.h"

// The rows of work for the chat server.
namespace contextd {

// On a run of one session's messages.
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

absl::Status InsertJob(Transaction& txn, const Job& job);
absl::StatusOr<std::vector<Job>> ReadJobs(Transaction& txn, const SessionKey& key, Job::Kind kind);
// The one that has been due longest, of any user.
absl::StatusOr<std::optional<Job>> ReadDueJob(Transaction& txn, absl::Time now);
absl::StatusOr<int64_t> CountUnfinishedJobs(Transaction& txn);

// False if it is no longer due, as when another worker has it. Otherwise it is not due again before `until`.
absl::StatusOr<bool> ClaimJob(Transaction& txn, const Job& job, absl::Time now, absl::Time until);
// False, and nothing written, if the job has gone or has another stamp.
absl::StatusOr<bool> UpdateJob(Transaction& txn, const Job& job);
absl::Status DeleteJob(Transaction& txn, const Job& job);

// Has the jobs that cover a message start again.
absl::Status RestartJobsOf(Transaction& txn, const SessionKey& key, int64_t sequence);
// Takes the messages after `sequence` out of every job.
absl::Status TruncateJobs(Transaction& txn, const SessionKey& key, int64_t sequence);

}  // namespace contextd
