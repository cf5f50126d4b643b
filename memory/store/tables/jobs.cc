#include "memory/store/tables/jobs.h"

#include "base/fingerprint.h"
#include "memory/store/tables/sql.h"
#include "memory/store/tables/users.h"
#include "memory/summary/upgrade.h"

#define THE_JOB IN_SESSION " AND kind = $4 AND first_sequence = $5 AND stamp = $6"
#define AFRESH "stamp = $5, due = 1, failures = 0, error = '', draft = $6"

namespace contextd {
namespace {

absl::StatusOr<std::vector<Job>> Select(Transaction& txn, absl::string_view rest, absl::Span<const Value> parameters) {
  std::vector<Job> jobs;
  RETURN_IF_ERROR(txn.Query(
      absl::StrCat(
          "SELECT tenant, user_id, session_id, kind, first_sequence, last_sequence, next_sequence, stamp, due, "
          "failures, error, draft FROM jobs",
          rest),
      parameters, [&](const Row& row) {
        Job& job = jobs.emplace_back(Job{.key = {{row.Text(0), row.Text(1)}, row.Text(2)},
                                         .kind = static_cast<Job::Kind>(row.Int(3)),
                                         .first = row.Int(4),
                                         .last = row.Int(5),
                                         .next = row.Int(6),
                                         .stamp = row.Int(7),
                                         .failures = row.Int(9),
                                         .error = row.Text(10)});
        if (row.Int(8) > 0) job.due = absl::FromUnixMicros(row.Int(8));
        if (row.Bytes(11).empty()) return absl::OkStatus();
        RETURN_IF_ERROR(row.Parse(11, job.draft.emplace()));
        UpgradeDraft(*job.draft);
        return absl::OkStatus();
      }));
  return jobs;
}

// The parameters of THE_JOB, then `more`.
std::vector<Value> Naming(const Job& job, std::initializer_list<Value> more = {}) {
  std::vector<Value> values = {job.key.tenant, job.key.user, job.key.session, static_cast<int64_t>(job.kind),
                               job.first,      job.stamp};
  values.insert(values.end(), more);
  return values;
}

}  // namespace

absl::Status InsertJob(Transaction& txn, const Job& job) {
  return txn.Run("INSERT INTO jobs VALUES ($1, $2, $3, $4, $5, $7, $5, $6, $8, 0, '', $9) ON CONFLICT DO NOTHING",
                 Naming(job, {job.last, absl::ToUnixMicros(job.due.value_or(absl::FromUnixMicros(1))), Blob{}}));
}

absl::StatusOr<std::vector<Job>> ReadJobs(Transaction& txn, const SessionKey& key, Job::Kind kind) {
  return Select(txn, IN_SESSION " AND kind = $4 ORDER BY first_sequence",
                {key.tenant, key.user, key.session, static_cast<int64_t>(kind)});
}

absl::StatusOr<std::optional<Job>> ReadDueJob(Transaction& txn, absl::Time now, Rota& rota) {
  const int64_t micros = absl::ToUnixMicros(now);
  ASSIGN_OR_RETURN(const std::optional<UserKey> user,
                   rota.Next(txn, "jobs WHERE due > 0 AND due <= $1", "tenant, user_id", {micros}));
  if (!user) return std::nullopt;
  ASSIGN_OR_RETURN(std::vector<Job> jobs, Select(txn, OF_USER " AND due > 0 AND due <= $3 ORDER BY due LIMIT 1",
                                                 {user->tenant, user->user, micros}));
  if (jobs.empty()) return std::nullopt;
  return std::move(jobs.front());
}

absl::StatusOr<int64_t> CountUnfinishedJobs(Transaction& txn) {
  return txn.Number(COUNT_SOME("SELECT 1 FROM jobs WHERE due > 0"), {});
}

absl::StatusOr<bool> ClaimJob(Transaction& txn, const Job& job, absl::Time now, absl::Time until) {
  return txn.Number("UPDATE jobs SET due = $8" THE_JOB " AND due > 0 AND due <= $7 RETURNING 1",
                    Naming(job, {absl::ToUnixMicros(now), absl::ToUnixMicros(until)}));
}

absl::StatusOr<bool> UpdateJob(Transaction& txn, const Job& job) {
  const std::string draft = job.draft ? job.draft->SerializeAsString() : "";
  return txn.Number(
      "UPDATE jobs SET next_sequence = $7, due = $8, failures = $9, error = $10, draft = $11" THE_JOB " RETURNING 1",
      Naming(job, {job.next, job.due ? absl::ToUnixMicros(*job.due) : 0, job.failures, job.error, Blob{draft}}));
}

absl::Status DeleteJob(Transaction& txn, const Job& job) { return txn.Run("DELETE FROM jobs" THE_JOB, Naming(job)); }

absl::Status RestartJobsOf(Transaction& txn, const SessionKey& key, int64_t sequence) {
  return txn.Run(
      "UPDATE jobs SET " AFRESH IN_SESSION " AND (first_sequence <= $4 OR kind = $7) AND last_sequence >= $4",
      {key.tenant, key.user, key.session, sequence, RandomStamp(), Blob{}, static_cast<int64_t>(Job::Kind::kSummary)});
}

absl::Status TruncateJobs(Transaction& txn, const SessionKey& key, int64_t sequence) {
  RETURN_IF_ERROR(
      txn.Run("DELETE FROM jobs" IN_SESSION " AND first_sequence > $4", {key.tenant, key.user, key.session, sequence}));
  return txn.Run("UPDATE jobs SET last_sequence = $4, " AFRESH IN_SESSION " AND last_sequence > $4",
                 {key.tenant, key.user, key.session, sequence, RandomStamp(), Blob{}});
}

}  // namespace contextd
