#include "memory/session/turn.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>

#include "base/status.h"
#include "memory/session/message.h"
#include "memory/session/open_calls.h"
#include "memory/session/remember.h"
#include "memory/session/tool_names.h"
#include "memory/session/typed.h"

namespace contextd {
namespace {

void RestoreToolNames(const storage::Setting& setting, v1::Message& reply) {
  for (v1::ToolCall& call : *reply.mutable_tool_calls()) {
    for (const std::string& real : setting.renamed_tools()) {
      if (SentName(real, static_cast<v1::Format>(setting.format())) == call.name()) call.set_name(real);
    }
  }
}

}  // namespace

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
    StoredMessage copy = *row;
    turn.add_original(row - turn.messages.begin(), copy);
    *preamble.mutable_entry() = std::move(copy.entry);
    preamble.mutable_entry()->mutable_message()->clear_time();
    preamble.set_original(std::move(copy.original));
  }
  return end - turn.messages.begin();
}

absl::Status AppendMessages(const CallContext& call, const Turn& turn, size_t first, const TokenCounter& counter,
                            Session& session) {
  storage::Session& record = session.record;
  OpenCalls open(record);
  for (size_t index = first; index < turn.messages.size(); ++index) {
    RETURN_IF_ERROR(call.Check());
    StoredMessage& row = session.changes.appended.emplace_back(turn.messages[index]);
    turn.add_original(index, row);
    storage::LogEntry& entry = row.entry;
    v1::Message& message = *entry.mutable_message();
    message.set_sequence(record.last_sequence() + 1);
    record.set_last_sequence(message.sequence());
    record.clear_awaits_reply();
    entry.set_continues(message.role() == v1::ROLE_ASSISTANT && record.manner().reply_open());
    RestoreToolNames(record.frame().setting(), message);
    InferAuthor(index + 1 < turn.messages.size() ? &turn.messages[index + 1].entry.message() : nullptr,
                *record.mutable_manner(), entry);
    if (message.role() == v1::ROLE_TOOL) {
      std::optional<storage::CallRef> answered = open.Take(message);
      if (!answered && turn.takes_any_result) {
        answered.emplace().set_id(message.tool_call_id());
        answered->set_name(message.name());
      }
      if (!answered) {
        return Invalid(turn.field, "[", index, "].tool_call_id: no unanswered call has the id \"",
                       message.tool_call_id(), "\"; append the assistant message that made it first");
      }
      entry.set_late(answered->sequence() < std::max<int64_t>(record.last_speech(), 1));
      *entry.mutable_call() = *std::move(answered);
    } else if (!entry.continues()) {
      record.set_last_speech(message.sequence());
    }
    if (message.role() == v1::ROLE_ASSISTANT && message.sequence() == record.frame().sent_through() + 1)
      entry.set_prefix(record.frame().prefix());
    for (int i = 0; i < message.tool_calls_size(); ++i) {
      storage::CallRef made;
      made.set_sequence(message.sequence());
      made.set_index(i);
      made.set_id(message.tool_calls(i).id());
      made.set_name(message.tool_calls(i).name());
      open.Add(made);
    }
    record.set_do_not_remember(turn.do_not_remember || IsAboutCompaction(message) ||
                               (record.do_not_remember() && !IsFromPerson(message)));
    entry.set_do_not_remember(record.do_not_remember());
    entry.set_tokens(LoggedTokens(message, counter));
    record.set_log_tokens(record.log_tokens() + entry.tokens());
    RememberMessage(entry, counter, session);
  }
  open.SaveTo(record);
  return absl::OkStatus();
}

absl::Status AppendLoaded(const CallContext& call, const Turn& turn, const TokenCounter& counter, Session& session) {
  const size_t before = session.changes.appended.size();
  RETURN_IF_ERROR(AppendMessages(call, turn, TakePreamble(turn, session.record), counter, session));
  for (const StoredMessage& row : absl::MakeSpan(session.changes.appended).subspan(before)) {
    session.history.window.emplace_back(row.entry);
  }
  ++session.revision;
  return absl::OkStatus();
}

absl::Status AppendOwn(const CallContext& call, v1::Message message, const TokenCounter& counter, Session& session) {
  Turn turn;
  storage::LogEntry& entry = turn.messages.emplace_back().entry;
  entry.set_built_in(message.role() == v1::ROLE_TOOL);
  *message.mutable_time() = google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(session.record.updated());
  *entry.mutable_message() = std::move(message);
  return AppendLoaded(call, turn, counter, session);
}

int TextTokens(const v1::Message& message, const TokenCounter& counter) {
  int tokens = 0;
  for (const v1::Part& part : message.parts()) tokens += counter.Count(part.text());
  for (const v1::ToolCall& call : message.tool_calls())
    tokens += counter.Count(call.name()) + counter.Count(call.arguments_json());
  return tokens;
}

int LoggedFraming(const v1::Message& message) {
  constexpr int kFraming = 4;
  return kFraming * (1 + message.tool_calls_size());
}

}  // namespace contextd
