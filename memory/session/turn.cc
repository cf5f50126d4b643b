#include "memory/session/turn.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>

#include "base/call_context.h"
#include "base/erase_if.h"
#include "memory/long_term/answers.h"
#include "memory/long_term/remember.h"
#include "memory/session/message.h"
#include "memory/session/open_calls.h"
#include "memory/store/tables/users.h"

namespace contextd {
namespace {

void RewindFrame(int64_t sequence, storage::Frame& frame) {
  frame.set_sent_through(std::min(frame.sent_through(), sequence));
  frame.set_reasoning_from(std::min(frame.reasoning_from(), sequence + 1));
  frame.set_drafted_through(std::min(frame.drafted_through(), sequence));
  frame.set_facts_through(std::min(frame.facts_through(), sequence));
  frame.clear_drafted_under();
  if (frame.request() > sequence) {
    frame.clear_request();
    frame.clear_cacheable();
  }
  if (frame.cached_reply() > sequence) frame.clear_cached_reply();
  EraseIf(*frame.mutable_injections(),
          [&](const storage::Injection& injection) { return injection.made_at() > sequence; });
}

absl::Status Rewind(Transaction& txn, int64_t sequence, Session& session) {
  storage::Session& record = session.record;
  if (sequence == record.last_sequence()) return absl::OkStatus();
  OpenCalls open(record);
  RETURN_IF_ERROR(ReadEntries(txn, session.key, sequence + 1, kNewest, [&](const storage::LogEntry& entry) {
    record.set_log_tokens(record.log_tokens() - entry.tokens());
    if (entry.has_call()) open.Add(entry.call());
  }));
  record.set_last_sequence(sequence);
  record.clear_last_speech();
  record.clear_do_not_remember();
  for (int64_t at = sequence; at > 0 && record.last_speech() == 0; --at) {
    RETURN_IF_ERROR(ReadEntries(txn, session.key, at, at, [&](const storage::LogEntry& entry) {
      if (at == sequence) record.set_do_not_remember(entry.do_not_remember());
      if (!entry.has_call()) record.set_last_speech(at);
    }));
  }
  open.SaveTo(record);
  RewindFrame(sequence, *record.mutable_frame());
  record.set_history_stamp(RandomStamp());
  session.changes.rewound_to = sequence;
  session.AddCause(v1::EPOCH_CAUSE_REWIND);
  return absl::OkStatus();
}

struct Overlap {
  size_t in_log = 0;
  size_t given = 0;
};

// How far the log and `messages` agree. The results of built-in tools need not be among `messages`.
absl::StatusOr<Overlap> MatchLog(Transaction& txn, const SessionKey& key, absl::Span<const StoredMessage> messages) {
  ASSIGN_OR_RETURN(const std::vector<uint64_t> stored, ReadFingerprints(txn, key));
  Overlap overlap;
  for (; overlap.in_log < stored.size(); ++overlap.in_log) {
    const bool more = overlap.given < messages.size();
    const v1::Message& given = more ? messages[overlap.given].entry.message() : v1::Message::default_instance();
    const uint64_t fingerprint = ContentFingerprint(given);
    if (more && fingerprint == stored[overlap.in_log]) {
      ++overlap.given;
      continue;
    }
    ASSIGN_OR_RETURN(const StoredMessage row, ReadMessage(txn, key, static_cast<int64_t>(overlap.in_log) + 1));
    // The fingerprint of a redacted message is its original's, and the caller may hold either.
    if (more && fingerprint == ContentFingerprint(row.entry.message())) {
      ++overlap.given;
    } else if (!row.entry.built_in() ||
               (more && given.tool_call_id() == row.entry.message().tool_call_id() && given.role() == v1::ROLE_TOOL)) {
      break;
    }
  }
  return overlap;
}

// Moves the system messages that open a conversation into the record. They take no sequence number, so a caller's
// changing prompt does not rewind the log. Returns how many there were.
size_t TakePreamble(const Turn& turn, storage::Session& record) {
  if (!turn.whole_history && record.last_sequence() > 0) return 0;
  const auto end = std::ranges::find_if(
      turn.messages, [](const StoredMessage& row) { return row.entry.message().role() != v1::ROLE_SYSTEM; });
  if (turn.whole_history || (turn.rewind_to && end != turn.messages.begin())) {
    record.clear_preamble();
    record.set_preamble_replaces_system(turn.whole_history && end != turn.messages.begin());
  }
  for (auto row = turn.messages.begin(); row != end; ++row) {
    storage::Preamble& preamble = *record.add_preamble();
    *preamble.mutable_entry() = row->entry;
    preamble.mutable_entry()->mutable_message()->clear_time();
    preamble.set_original(row->original);
  }
  return end - turn.messages.begin();
}

absl::Status Append(const Turn& turn, size_t first, const TokenCounter& counter, Session& session) {
  storage::Session& record = session.record;
  OpenCalls open(record);
  for (size_t index = first; index < turn.messages.size(); ++index) {
    RETURN_IF_ERROR(CallScope::Check());
    storage::LogEntry& entry = session.changes.appended.emplace_back(turn.messages[index]).entry;
    v1::Message& message = *entry.mutable_message();
    message.set_sequence(record.last_sequence() + 1);
    record.set_last_sequence(message.sequence());
    if (message.role() == v1::ROLE_TOOL) {
      std::optional<storage::CallRef> call = open.Take(message);
      if (!call) {
        return Invalid(turn.field, "[", index, "].tool_call_id: no unanswered call has the id \"",
                       message.tool_call_id(), "\"; append the assistant message that made it first");
      }
      entry.set_late(call->sequence() != record.last_speech());
      *entry.mutable_call() = *std::move(call);
    } else {
      record.set_last_speech(message.sequence());
    }
    if (message.role() == v1::ROLE_ASSISTANT && message.sequence() == record.frame().sent_through() + 1)
      entry.set_prefix(record.frame().prefix());
    for (int i = 0; i < message.tool_calls_size(); ++i) {
      storage::CallRef call;
      call.set_sequence(message.sequence());
      call.set_index(i);
      call.set_id(message.tool_calls(i).id());
      call.set_name(message.tool_calls(i).name());
      open.Add(call);
    }
    record.set_do_not_remember(turn.do_not_remember || (record.do_not_remember() && message.role() != v1::ROLE_USER));
    entry.set_do_not_remember(record.do_not_remember());
    entry.set_tokens(LoggedTokens(message, counter));
    record.set_log_tokens(record.log_tokens() + entry.tokens());
    RememberMessage(entry, counter, session);
  }
  open.SaveTo(record);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> ApplyTurn(Transaction& txn, const Turn& turn, const TokenCounter& counter, Session& session) {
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
  const int64_t keep = turn.rewind_to.value_or(last);
  if (keep > last) return Invalid("turn.rewind_to: ", keep, " is past the session's last message, ", last);
  RETURN_IF_ERROR(Rewind(txn, keep, session));

  size_t skipped = TakePreamble(turn, session.record);
  if (turn.whole_history) {
    ASSIGN_OR_RETURN(const Overlap overlap,
                     MatchLog(txn, session.key, absl::MakeConstSpan(turn.messages).subspan(skipped)));
    RETURN_IF_ERROR(Rewind(txn, static_cast<int64_t>(overlap.in_log), session));
    skipped += overlap.given;
  }
  RETURN_IF_ERROR(Append(turn, skipped, counter, session));
  if (turn.cache_answer) RETURN_IF_ERROR(KeepAnswer(txn, session, absl::FromUnixMicros(session.record.updated())));
  return true;
}

absl::Status AppendLoaded(const Turn& turn, const TokenCounter& counter, Session& session) {
  const size_t before = session.changes.appended.size();
  RETURN_IF_ERROR(Append(turn, TakePreamble(turn, session.record), counter, session));
  for (const StoredMessage& row : absl::MakeSpan(session.changes.appended).subspan(before)) {
    session.history.window.emplace_back(row.entry);
  }
  return absl::OkStatus();
}

absl::Status AppendOwn(v1::Message message, const TokenCounter& counter, Session& session) {
  Turn turn;
  storage::LogEntry& entry = turn.messages.emplace_back().entry;
  entry.set_built_in(message.role() == v1::ROLE_TOOL);
  *message.mutable_time() = google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(session.record.updated());
  *entry.mutable_message() = std::move(message);
  return AppendLoaded(turn, counter, session);
}

absl::StatusOr<std::vector<v1::ToolCall>> PendingCalls(Transaction& txn, const Session& session) {
  const storage::Session& record = session.record;
  std::vector<v1::ToolCall> pending;
  if (record.open_calls().empty() || record.open_calls().rbegin()->sequence() != record.last_speech()) return pending;
  const auto collect = [&](const storage::LogEntry& reply) {
    for (const storage::CallRef& call : record.open_calls()) {
      const bool built_in = std::ranges::count(record.frame().setting().built_in_tools(), call.name()) > 0;
      if (call.sequence() == record.last_speech() && !reply.message().interrupted() && !built_in) {
        pending.push_back(reply.message().tool_calls(call.index()));
      }
    }
  };
  const std::vector<StoredMessage>& appended = session.changes.appended;
  const int64_t first_new = record.last_sequence() - std::ssize(appended) + 1;
  if (record.last_speech() >= first_new) {
    collect(appended[record.last_speech() - first_new].entry);
  } else {
    RETURN_IF_ERROR(ReadEntries(txn, session.key, record.last_speech(), record.last_speech(), collect));
  }
  return pending;
}

int LoggedTokens(const v1::Message& message, const TokenCounter& counter) {
  constexpr int kFraming = 4;
  int tokens = kFraming;
  for (const v1::Part& part : message.parts()) tokens += counter.Count(part.text());
  for (const v1::ToolCall& call : message.tool_calls()) {
    tokens += kFraming + counter.Count(call.name()) + counter.Count(call.arguments_json());
  }
  return tokens;
}

}  // namespace contextd
