#pragma once

#include <vector>

#include "absl/time/time.h"
#include "contextd/storage/memory.pb.h"
#include "memory/keys.h"
#include "memory/rows.h"
#include "memory/store/store.h"

namespace contextd {

// The rows of the answer cache. Each belongs to the reply that it copies, and goes with it.

// Then deletes the oldest beyond `most` of its agent and audience.
absl::Status InsertAnswer(Transaction& txn, const AnswerRow& row, int64_t most);

// Those that `reader` may be served, with this key and about as many words, newest first. Only `source`, `sequence` and
// `question` are filled.
absl::StatusOr<std::vector<AnswerRow>> ReadQuestions(Transaction& txn, const UserKey& reader, int64_t key,
                                                     int64_t least_words, int64_t most_words, absl::Time now);
// Empty if it has gone.
absl::StatusOr<storage::Answer> ReadAnswer(Transaction& txn, const AnswerRow& row);

absl::Status DeleteAnswersAfter(Transaction& txn, const SessionKey& key, int64_t sequence);
// An empty `agent_id` or `key.user` matches any. Returns how many there were.
absl::StatusOr<int64_t> DeleteAnswers(Transaction& txn, const UserKey& key, absl::string_view agent_id);
absl::StatusOr<bool> HasExpiredAnswers(Transaction& txn, absl::Time now);
absl::Status DeleteExpiredAnswers(Transaction& txn, absl::Time now);

}  // namespace contextd
