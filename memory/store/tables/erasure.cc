#include "memory/store/tables/erasure.h"

#include "base/fingerprint.h"
#include "contextd/storage/frame.pb.h"
#include "memory/store/tables/answers.h"
#include "memory/store/tables/sql.h"

namespace contextd {

absl::StatusOr<v1::EraseUserResponse> EraseUserRows(Transaction& txn, const UserKey& key) {
  v1::EraseUserResponse erased;
  const std::vector<Value> user = {key.tenant, key.user};
  ASSIGN_OR_RETURN(const int64_t known, txn.Number("DELETE FROM users" OF_USER " RETURNING 1", user));
  if (known == 0) return erased;

  RETURN_IF_ERROR(txn.Query("SELECT (SELECT COUNT(*) FROM sessions" OF_USER "), (SELECT COUNT(*) FROM messages" OF_USER
                            "), (SELECT COUNT(*) FROM memories" OF_USER "), (SELECT COUNT(*) FROM memories" OF_USER
                            " AND length(vector) > 0), (SELECT COUNT(*) FROM snapshots" OF_USER ")",
                            user, [&](const Row& row) {
                              erased.set_sessions(row.Int(0));
                              erased.set_messages(row.Int(1));
                              erased.set_memories(row.Int(2));
                              erased.set_vectors(row.Int(3));
                              erased.set_snapshots(row.Int(4));
                              return absl::OkStatus();
                            }));
  RETURN_IF_ERROR(txn.Query("SELECT body FROM checkpoints" OF_USER " AND (session_id, sequence) IN "
                            "(SELECT session_id, MAX(sequence) FROM checkpoints" OF_USER " GROUP BY session_id)",
                            user, [&](const Row& row) {
                              storage::Checkpoint newest;
                              RETURN_IF_ERROR(row.Parse(0, newest));
                              const storage::Digest& digest = newest.digest();
                              erased.set_summaries(erased.summaries() + std::max(digest.summaries_size(),
                                                                                 digest.record().segment_ends_size()));
                              return absl::OkStatus();
                            }));
  ASSIGN_OR_RETURN(const int64_t answers, DeleteAnswers(txn, key, ""));
  erased.set_cached_answers(answers);
  for (const char* table :
       {"sessions", "messages", "requests", "checkpoints", "memories", "snapshots", "jobs", "links"}) {
    RETURN_IF_ERROR(txn.Run(absl::StrCat("DELETE FROM ", table, OF_USER), user));
  }
  RETURN_IF_ERROR(txn.Run("INSERT INTO purges VALUES ($1)", {RandomStamp()}));
  return erased;
}

absl::StatusOr<std::vector<int64_t>> ReadOwedPurges(Transaction& txn) {
  std::vector<int64_t> stamps;
  RETURN_IF_ERROR(txn.Query("SELECT stamp FROM purges", {}, [&](const Row& row) {
    stamps.push_back(row.Int(0));
    return absl::OkStatus();
  }));
  return stamps;
}

absl::Status DeleteOwedPurges(Transaction& txn, absl::Span<const int64_t> stamps) {
  for (const int64_t stamp : stamps) RETURN_IF_ERROR(txn.Run("DELETE FROM purges WHERE stamp = $1", {stamp}));
  return absl::OkStatus();
}

}  // namespace contextd
