#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "contextd/storage/digest.pb.h"
#include "memory/keys.h"
#include "memory/rows.h"
#include "memory/store/store.h"
#include "memory/store/tables/rota.h"

// The rows of work for the chat server.
namespace contextd {

absl::Status InsertJob(Transaction& txn, const Job& job);
absl::StatusOr<std::vector<Job>> ReadJobs(Transaction& txn, const SessionKey& key, Job::Kind kind);
// The one that has been due longest, of the user whose turn it is.
absl::StatusOr<std::optional<Job>> ReadDueJob(Transaction& txn, absl::Time now, Rota& rota);
absl::StatusOr<int64_t> CountUnfinishedJobs(Transaction& txn);

// False if it is no longer due, as when another worker has it. Otherwise it is not due again before `until`.
absl::StatusOr<bool> ClaimJob(Transaction& txn, const Job& job, absl::Time now, absl::Time until);
// False, and nothing written, if the job has gone or has another stamp.
absl::StatusOr<bool> UpdateJob(Transaction& txn, const Job& job);
absl::Status DeleteJob(Transaction& txn, const Job& job);

// Has the jobs that cover a message drop what they have under way, and later summaries too, since each builds on the
// one before.
absl::Status RestartJobsOf(Transaction& txn, const SessionKey& key, int64_t sequence);
// Takes the messages after `sequence` out of every job.
absl::Status TruncateJobs(Transaction& txn, const SessionKey& key, int64_t sequence);

}  // namespace contextd
