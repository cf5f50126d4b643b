#include "memory/store/tables/answers.h"

#include "memory/store/tables/sql.h"

namespace contextd {

#define OF_AUDIENCE " WHERE tenant = $1 AND audience = $2 AND agent_id = $3"

absl::Status InsertAnswer(Transaction& txn, const AnswerRow& row, int64_t most) {
  const SessionKey& source = row.source;
  const std::string audience = row.shared ? "" : source.user;
  RETURN_IF_ERROR(txn.Run("INSERT INTO answers VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
                          {source.tenant, source.user, source.session, row.sequence, audience, row.agent_id, row.key,
                           row.words, absl::ToUnixMicros(row.created), absl::ToUnixMicros(row.expires),
                           Blob{row.question}, Blob{row.answer.SerializeAsString()}}));
  return txn.Run("DELETE FROM answers" OF_AUDIENCE " AND created <= (SELECT created FROM answers" OF_AUDIENCE
                 " ORDER BY created DESC LIMIT 1 OFFSET $4)",
                 {source.tenant, audience, row.agent_id, most});
}

absl::StatusOr<std::vector<AnswerRow>> ReadQuestions(Transaction& txn, const UserKey& reader, int64_t key,
                                                     int64_t least_words, int64_t most_words, absl::Time now) {
  std::vector<AnswerRow> rows;
  RETURN_IF_ERROR(txn.Query(
      "SELECT user_id, session_id, sequence, question FROM answers WHERE tenant = $1 AND audience IN ($2, '') "
      "AND key = $3 AND words BETWEEN $4 AND $5 AND expires > $6 ORDER BY created DESC",
      {reader.tenant, reader.user, key, least_words, most_words, absl::ToUnixMicros(now)}, [&](const Row& row) {
        rows.push_back(
            {.source = {{reader.tenant, row.Text(0)}, row.Text(1)}, .sequence = row.Int(2), .question = row.Text(3)});
        return absl::OkStatus();
      }));
  return rows;
}

absl::StatusOr<storage::Answer> ReadAnswer(Transaction& txn, const AnswerRow& row) {
  storage::Answer answer;
  RETURN_IF_ERROR(txn.Query("SELECT body FROM answers" IN_SESSION " AND sequence = $4",
                            {row.source.tenant, row.source.user, row.source.session, row.sequence},
                            [&](const Row& found) { return found.Parse(0, answer); }));
  return answer;
}

absl::Status DeleteAnswersAfter(Transaction& txn, const SessionKey& key, int64_t sequence) {
  return txn.Run("DELETE FROM answers" IN_SESSION " AND sequence > $4", {key.tenant, key.user, key.session, sequence});
}

absl::StatusOr<int64_t> DeleteAnswers(Transaction& txn, const UserKey& key, absl::string_view agent_id) {
  int64_t deleted = 0;
  RETURN_IF_ERROR(
      txn.Query(absl::StrCat("DELETE FROM answers WHERE tenant = $1 AND ",
                             key.user.empty() ? "$2 = ''" : "user_id = $2", " AND $3 IN ('', agent_id) RETURNING 1"),
                {key.tenant, key.user, agent_id}, [&](const Row&) {
                  ++deleted;
                  return absl::OkStatus();
                }));
  return deleted;
}

absl::StatusOr<bool> HasExpiredAnswers(Transaction& txn, absl::Time now) {
  return txn.Number("SELECT 1 FROM answers WHERE expires <= $1 LIMIT 1", {absl::ToUnixMicros(now)});
}

absl::Status DeleteExpiredAnswers(Transaction& txn, absl::Time now) {
  return txn.Run("DELETE FROM answers WHERE expires <= $1", {absl::ToUnixMicros(now)});
}

}  // namespace contextd
