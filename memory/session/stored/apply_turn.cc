#include "memory/session/stored/apply_turn.h"

#include "base/fingerprint.h"
#include "base/status.h"
#include "memory/long_term/answers.h"
#include "memory/session/message.h"
#include "memory/session/open_calls.h"
#include "memory/session/stored/overlap.h"
#include "memory/session/stored/redacted.h"
#include "memory/session/typed.h"
#include "memory/store/tables/calls.h"
#include "memory/store/tables/sessions.h"

namespace contextd {
namespace {

absl::Status Rewind(Transaction& txn, int64_t sequence, Session& session) {
  storage::Session& record = session.record;
  if (sequence == record.last_sequence()) return absl::OkStatus();
  OpenCalls open(record);
  RETURN_IF_ERROR(ReadEntries(txn, session.key, sequence + 1, kNewest, [&](const storage::LogEntry& entry) {
    record.set_log_tokens(record.log_tokens() - entry.tokens());
    if (entry.call().sequence() > 0) open.Add(entry.call());
  }));
  record.set_last_sequence(sequence);
  record.clear_last_speech();
  record.clear_do_not_remember();
  if (sequence == 0) record.clear_manner();
  for (int64_t at = sequence; at > 0 && record.last_speech() == 0; --at) {
    RETURN_IF_ERROR(ReadEntries(txn, session.key, at, at, [&](const storage::LogEntry& entry) {
      if (at == sequence) {
        record.set_do_not_remember(entry.do_not_remember());
        NoteLastEntry(entry, *record.mutable_manner());
      }
      if (!entry.has_call() && !entry.continues()) record.set_last_speech(at);
    }));
  }
  open.SaveTo(record);

  record.set_history_stamp(RandomStamp());
  session.changes.rewound_to = sequence;
  ASSIGN_OR_RETURN(const int64_t taken_back,
                   record.last_call() > 0 ? ReadFirstCallPast(txn, session.key, sequence) : 0);
  if (taken_back > 0) record.set_last_call(session.changes.calls_through.emplace(taken_back - 1));
  if (storage::Parent parent = record.parent(); sequence < parent.sequence()) {
    ASSIGN_OR_RETURN(const int64_t lost, ReadFirstCallPast(txn, {session.key, parent.session()}, sequence));
    if (lost > 0 && lost <= parent.call()) parent.set_call(lost - 1);
    parent.set_sequence(sequence);
    record.set_last_call(std::min(record.last_call(), parent.call()));
    *record.mutable_parent() = std::move(parent);
  }
  session.Apply(FrameEdit{.rewind_to = sequence, .causes = {v1::EPOCH_CAUSE_REWIND}});
  return absl::OkStatus();
}

void TakeScope(const Turn& turn, Session& session) {
  storage::Session& record = session.record;
  if (!turn.scope.empty() && (turn.scope != record.scope() || turn.shared != record.shared())) {
    const std::vector<int> recalled =
        FindInjections(session.frame(), [](const auto& old) { return !old.memories().empty(); });
    if (!recalled.empty())
      session.Apply(FrameEdit{
          .causes = {v1::EPOCH_CAUSE_CONTENT_REPLACED}, .removed_injections = recalled, .invalidates_recall = true});
    record.set_scope(turn.scope);
    record.set_shared(turn.shared);
  }
  for (const StoredMessage& row : turn.messages) {
    if (record.last_sequence() > 0 || !record.scope().empty() || row.entry.message().role() == v1::ROLE_ASSISTANT)
      break;
    record.set_scope(WorkingDirectoryIn(row.entry.message()));
  }
}

bool Asks(const StoredMessage& row) { return row.entry.message().role() == v1::ROLE_USER; }

// Whether they go on past an answered request. The proxy stores a request before its reply.
bool HoldsHistory(const Turn& turn, absl::Span<const StoredMessage> messages) {
  const auto* const reply = std::find_if(std::ranges::find_if(messages, Asks), messages.end(), IsReply);
  return reply != messages.end() && (turn.match || std::any_of(reply, messages.end(), Asks));
}

absl::Status Append(const CallContext& call, Transaction& txn, const Turn& turn, size_t first,
                    const TokenCounter& counter, Session& session) {
  const absl::Span<const StoredMessage> messages = absl::MakeConstSpan(turn.messages).subspan(first);
  SessionChanges& changes = session.changes;
  changes.resent = changes.rewound_to || HoldsHistory(turn, messages);
  // Of several requests in a row, only the last is surely new.
  const size_t last_request = std::find_if(messages.rbegin(), messages.rend(), Asks).base() - messages.begin();
  std::optional<Turn> redacted;
  if (changes.resent || std::ranges::count_if(messages, Asks) > 1) {
    ASSIGN_OR_RETURN(redacted, WithoutRedacted(txn, turn, first,
                                               first + (changes.resent ? messages.size() : last_request - 1), session));
  }
  const bool may_remember = (!messages.empty() && !turn.do_not_remember) || !turn.revisions.empty();
  for (const int64_t sequence : session.record.with_credentials()) {
    if (!may_remember || sequence > session.record.last_sequence()) continue;
    RETURN_IF_ERROR(ReadEntries(txn, session.key, sequence, sequence, [&](const storage::LogEntry& entry) {
      QuotableText(entry.message(), changes.credentials);
    }));
  }
  RETURN_IF_ERROR(AppendMessages(call, redacted ? *redacted : turn, first, counter, session));
  // Only now is it known which of them a person typed.
  const auto is_typed = [](const StoredMessage& row) { return IsFromPerson(row.entry.message()); };
  changes.resent |= std::ranges::count_if(changes.appended, is_typed) > 1;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> ApplyTurn(const CallContext& call, Transaction& txn, const Turn& turn, const TokenCounter& counter,
                               Session& session) {
  const int64_t last = session.record.last_sequence();
  if (!turn.request_id.empty()) {
    ASSIGN_OR_RETURN(const int64_t seen, ReadRequestFingerprint(txn, session.key, turn.request_id));
    if (seen == turn.fingerprint) return false;
    if (seen != 0) {
      return absl::AlreadyExistsError(absl::StrCat("turn.request_id: \"", turn.request_id,
                                                   "\" was stored with other content; give each turn its own id"));
    }
    session.changes.request_id = turn.request_id;
    session.changes.request_fingerprint = turn.fingerprint;
  }
  if (turn.expected_sequence.value_or(last) != last) {
    return absl::AbortedError(absl::StrCat("turn.expected_sequence is ", turn.expected_sequence.value_or(last),
                                           " but the session's last message is ", last, "; read it and try again"));
  }
  if (turn.match && last > 0 && turn.match->stamp != session.record.history_stamp())
    return absl::AbortedError("the session changed");
  const int64_t keep = turn.rewind_to.value_or(last);
  if (keep > last) return Invalid("turn.rewind_to: ", keep, " is past the session's last message, ", last);
  RETURN_IF_ERROR(Rewind(txn, keep, session));

  if (!turn.time_zone.empty()) session.record.set_time_zone(turn.time_zone);
  TakeScope(turn, session);
  size_t skipped = TakePreamble(turn, session.record);
  if (turn.match) {
    skipped += turn.match->kept;
  } else if (turn.whole_history) {
    ASSIGN_OR_RETURN(const Overlap overlap,
                     MatchLog(txn, session.key, Fingerprinted(absl::MakeConstSpan(turn.messages).subspan(skipped)),
                              Differences::kEnd));
    RETURN_IF_ERROR(Rewind(txn, static_cast<int64_t>(overlap.in_log), session));
    skipped += overlap.given;
  }
  RETURN_IF_ERROR(Append(call, txn, turn, skipped, counter, session));
  session.changes.links = turn.links;
  if (turn.cache_answer) RETURN_IF_ERROR(KeepAnswer(txn, session, absl::FromUnixMicros(session.record.updated())));
  return true;
}

absl::StatusOr<std::vector<v1::ToolCall>> PendingCalls(Transaction& txn, const Session& session) {
  const storage::Session& record = session.record;
  std::vector<v1::ToolCall> pending;
  if (record.open_calls().empty() || record.open_calls().rbegin()->sequence() < record.last_speech()) return pending;
  const auto collect = [&](const storage::LogEntry& reply) {
    for (const storage::CallRef& call : record.open_calls()) {
      const bool built_in = std::ranges::count(record.frame().setting().built_in_tools(), call.name()) > 0;
      if (call.sequence() == reply.message().sequence() && !reply.message().interrupted() && !built_in) {
        pending.push_back(reply.message().tool_calls(call.index()));
      }
    }
  };
  const std::vector<StoredMessage>& appended = session.changes.appended;
  const int64_t first_new = record.last_sequence() - std::ssize(appended) + 1;
  const int64_t last = record.open_calls().rbegin()->sequence();
  if (record.last_speech() < first_new)
    RETURN_IF_ERROR(ReadEntries(txn, session.key, record.last_speech(), std::min(last, first_new - 1), collect));
  for (int64_t at = std::max(record.last_speech(), first_new); at <= last; ++at)
    collect(appended[at - first_new].entry);
  return pending;
}

}  // namespace contextd
