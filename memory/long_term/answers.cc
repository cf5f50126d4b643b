#include "memory/long_term/answers.h"

#include "memory/long_term/facts.h"
#include "memory/session/message.h"
#include "memory/store/tables/answers.h"
#include "memory/store/tables/memories.h"
#include "memory/store/tables/sessions.h"
#include "memory/summary/quote/tool_use.h"
#include "retrieval/same_question.h"

namespace contextd {
namespace {

constexpr int kDefaultTtlSeconds = 24 * 3600;
constexpr int kDefaultMostAnswers = 1000;

absl::StatusOr<bool> StillStands(Transaction& txn, const UserKey& user, const storage::Answer& answer, absl::Time now) {
  for (const int64_t id : answer.memories()) {
    ASSIGN_OR_RETURN(const auto memory, ReadIfCurrent(txn, user, id, now));
    if (!memory) return false;
  }
  for (const int64_t id : answer.chunks()) {
    ASSIGN_OR_RETURN(const auto chunk, ReadMemory(txn, Scope::OfKnowledge(user.tenant, ""), id));
    if (!chunk) return false;
  }
  return !answer.text().empty();
}

}  // namespace

absl::StatusOr<std::optional<std::string>> FindAnswer(CallContext& call, Store& store, const Session& reader,
                                                      int64_t key, const std::string& question,
                                                      const Embedder* embedder, absl::Time now) {
  const Asked asked(question);
  const auto compare = [&](absl::string_view a, absl::string_view b) {
    return embedder != nullptr ? embedder->Compare(call, a, b) : std::nullopt;
  };
  return store.Fetch(call, [&](Transaction& txn) -> absl::StatusOr<std::optional<std::string>> {
    ASSIGN_OR_RETURN(const std::vector<AnswerRow> rows,
                     ReadQuestions(txn, reader.key, key, asked.size() - Asked::kMostExtraWords,
                                   asked.size() + Asked::kMostExtraWords, now));
    for (const AnswerRow& row : rows) {
      if (row.source.user == reader.key.user && reader.HasRetracted(row.source.session, row.sequence)) continue;
      if (!asked.IsSameAs(Asked(row.question), compare)) continue;
      ASSIGN_OR_RETURN(const storage::Answer answer, ReadAnswer(txn, row));
      ASSIGN_OR_RETURN(const bool stands, StillStands(txn, row.source, answer, now));
      if (stands) return answer.text();
    }
    return std::nullopt;
  });
}

absl::Status KeepAnswer(Transaction& txn, Session& session, absl::Time now) {
  const storage::Frame& frame = session.frame();
  if (!frame.has_cacheable() || session.changes.appended.empty()) return absl::OkStatus();
  const storage::LogEntry& entry = session.changes.appended.back().entry;
  const v1::Message& reply = entry.message();
  if (reply.sequence() != frame.sent_through() + 1 || reply.role() != v1::ROLE_ASSISTANT ||
      !reply.tool_calls().empty() || reply.interrupted() || entry.do_not_remember() || IsBlank(TextOf(reply))) {
    return absl::OkStatus();
  }
  // Serving a reply again must never stand in for an action.
  bool acted = false;
  RETURN_IF_ERROR(
      ReadEntries(txn, session.key, frame.request() + 1, reply.sequence() - 1, [&](const storage::LogEntry& earlier) {
        acted |= earlier.answers_command() || (earlier.has_call() && !earlier.built_in() &&
                                               !OnlyReads(earlier.call().name(), frame.setting().declared_tools()));
      }));
  if (acted) return absl::OkStatus();
  ASSIGN_OR_RETURN(const StoredMessage request, ReadMessage(txn, session.key, frame.request()));
  const v1::AnswerCacheOptions& options = frame.cacheable().options();
  AnswerRow& row = session.changes.answer.emplace(AnswerRow{
      .source = session.key,
      .sequence = reply.sequence(),
      .agent_id = session.record.agent_id(),
      .key = frame.cacheable().key(),
      .question = TextOf(request.entry.message()),
      .created = now,
      .expires = now + absl::Seconds(options.ttl_seconds() > 0 ? options.ttl_seconds() : kDefaultTtlSeconds)});
  row.words = Asked(row.question).size();
  row.answer.set_text(TextOf(reply));
  for (const storage::Injection& injection : frame.injections()) {
    row.answer.mutable_memories()->MergeFrom(injection.memories());
    row.answer.mutable_chunks()->MergeFrom(injection.chunks());
  }
  const bool used_tools = reply.sequence() > frame.request() + 1;
  row.shared =
      options.share_between_users() && frame.cacheable().impersonal() && !used_tools && row.answer.memories().empty();
  session.changes.most_answers = options.max_answers() > 0 ? options.max_answers() : kDefaultMostAnswers;
  return absl::OkStatus();
}

}  // namespace contextd
