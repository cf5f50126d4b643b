#include "service/engine/manage/sessions.h"

#include <google/protobuf/util/time_util.h>

#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "memory/session/stored/apply_turn.h"
#include "memory/session/stored/rebuild.h"
#include "memory/store/tables/sessions.h"
#include "memory/store/tables/users.h"
#include "memory/summary/fields.h"
#include "memory/summary/handoff.h"
#include "memory/summary/plan.h"
#include "service/engine/checks.h"
#include "service/engine/manage/original.h"
#include "service/formats/format.h"

namespace contextd {
namespace {

constexpr int kHandoffTokens = 500;
constexpr int kLeastHandoff = 50;
constexpr int kMostHandoff = 8000;

// The items that spell a message: as they came, or converted.
std::vector<std::string> Serialize(const StoredMessage& row, v1::Format format) {
  std::vector<Json> items;
  if (!row.original.empty() && row.entry.original_format() == format) {
    if (!row.original.starts_with('[')) return {row.original};
    items = Json::Parse(row.original).value_or(Json{}).items;
  } else {
    v1::Message message = row.entry.message();
    if (row.entry.has_call() && message.name().empty()) message.set_name(row.entry.call().name());
    if (row.entry.has_call() && format != v1::FORMAT_GEMINI) message.set_tool_call_id(row.entry.call().id());
    items = WriteMessage(message, format);
  }
  std::vector<std::string> texts(items.size());
  std::ranges::transform(items, texts.begin(), &Json::Dump);
  return texts;
}

class MessagePage {
 public:
  MessagePage(int size, v1::Format format) : room_(size), format_(format) {}

  // False if the page is full.
  bool Add(const StoredMessage& row) {
    const bool typed = format_ == v1::FORMAT_UNSPECIFIED;
    const std::vector<std::string> items = Serialize(row, typed ? v1::FORMAT_OPENAI_CHAT : format_);
    for (const std::string& item : items) bytes_ += item.size();
    bytes_ += typed ? row.entry.message().ByteSizeLong() : 0;
    if (room_-- == 0 || (!json_.empty() && bytes_ > kPageBytes)) return false;
    for (const std::string& item : items) {
      absl::StrAppend(&json_, json_.empty() ? "" : ",", item);
      reply_.add_sequences(row.entry.message().sequence());
    }
    if (typed) *reply_.add_messages() = row.entry.message();
    return true;
  }

  v1::ListMessagesResponse Finish(const std::string& next_page_token) && {
    reply_.set_messages_json(absl::StrCat("[", json_, "]"));
    reply_.set_next_page_token(next_page_token);
    return std::move(reply_);
  }

 private:
  int room_;
  const v1::Format format_;
  size_t bytes_ = 0;
  std::string json_;
  v1::ListMessagesResponse reply_;
};

}  // namespace

v1::SessionInfo InfoOf(const SessionRow& row) {
  using google::protobuf::util::TimeUtil;
  v1::SessionInfo info;
  info.set_user_id(row.key.user);
  info.set_session_id(row.key.session);
  info.set_memory_namespace(row.record.memory_namespace());
  info.set_group(row.record.group());
  info.set_run(row.record.run());
  info.set_scope(row.record.scope());
  info.set_shared(row.record.shared());
  info.set_agent_id(row.record.agent_id());
  info.set_model(row.record.frame().setting().model());
  info.set_format(static_cast<v1::Format>(row.record.frame().setting().format()));
  info.set_last_sequence(row.record.last_sequence());
  info.set_epoch(row.record.frame().epoch());
  *info.mutable_create_time() = TimeUtil::MicrosecondsToTimestamp(row.record.created());
  *info.mutable_update_time() = TimeUtil::MicrosecondsToTimestamp(row.record.updated());
  info.set_last_call(row.record.last_call());
  *info.mutable_totals() = row.record.totals();
  info.set_parent_session_id(row.record.parent().session());
  info.set_shared_sequence(row.record.parent().sequence());
  return info;
}

absl::StatusOr<v1::GetSessionResponse> Sessions::Get(CallContext& call, const v1::GetSessionRequest& request) {
  ASSIGN_OR_RETURN(const SessionKey key, SessionKeyOf(call.tenant(), request));
  const int limit = request.handoff_tokens() != 0 ? request.handoff_tokens() : kHandoffTokens;
  if (limit < kLeastHandoff || limit > kMostHandoff)
    return Invalid("handoff_tokens: must be from ", kLeastHandoff, " to ", Grouped(kMostHandoff));
  return store_.Fetch(call, [&](Transaction& txn) -> absl::StatusOr<v1::GetSessionResponse> {
    ASSIGN_OR_RETURN(const SessionRow row, ReadExistingSession(txn, key));
    ASSIGN_OR_RETURN(storage::Checkpoint checkpoint, ReadCheckpoint(txn, key, kNewest));
    if (checkpoint.digest().record().incomplete()) {
      ASSIGN_OR_RETURN(checkpoint, RebuildRecord(call, txn, row, checkpoint, counter_));
    }
    ASSIGN_OR_RETURN(const std::vector<v1::ToolCall> pending, PendingCalls(txn, {row}));
    v1::GetSessionResponse reply;
    *reply.mutable_session() = InfoOf(row);
    Describe(checkpoint, reply);
    reply.set_first_raw_sequence(checkpoint.window().folded_through() + 1);
    reply.mutable_pending_calls()->Assign(pending.begin(), pending.end());
    reply.set_session_context(row.record.session_context());
    if (checkpoint.digest().has_plan()) *reply.mutable_plan() = DescribePlan(checkpoint.digest().plan());
    if (!request.with_handoff() && request.handoff_tokens() == 0) return reply;
    Session session{row};
    RETURN_IF_ERROR(short_term_.LoadHistory(txn, session));
    if (NeedsRebuilding(checkpoint)) {
      ASSIGN_OR_RETURN(checkpoint, RebuildRecord(call, txn, row, checkpoint, counter_));
    }
    session.history.checkpoint = std::make_shared<storage::Checkpoint>(std::move(checkpoint));
    *reply.mutable_handoff() = MakeHandoff(session, limit, counter_);
    observer_.handed_over(call, row.record.agent_id());
    return reply;
  });
}

absl::StatusOr<v1::ListSessionsResponse> Sessions::List(CallContext& call, const v1::ListSessionsRequest& request) {
  RETURN_IF_ERROR(CheckOptionalId(request.user_id(), "user_id"));
  RETURN_IF_ERROR(CheckOptionalId(request.contains(), "contains"));
  const bool by_age = request.newest_first();
  ASSIGN_OR_RETURN(const Page page, ReadPage(request.page_size(), request.page_token(), by_age ? 3 : 2));
  const SessionFilter filter{request.user_id(), absl::AsciiStrToLower(request.contains())};
  const SessionKey after{{call.tenant(), page.after[0]}, page.after[1]};
  int64_t updated = kNewest;
  if (by_age && !request.page_token().empty() && !absl::SimpleAtoi(page.after[2], &updated))
    return Invalid("page_token: is not from ListSessions");
  ASSIGN_OR_RETURN(const std::vector<SessionRow> rows, store_.Fetch(call, [&](Transaction& txn) {
    return by_age ? FindSessionsBefore(txn, filter, updated, after, page.size + 1)
                  : FindSessionsAfter(txn, filter, after, page.size + 1);
  }));
  v1::ListSessionsResponse reply;
  for (const SessionRow& row : absl::MakeSpan(rows).subspan(0, page.size)) *reply.add_sessions() = InfoOf(row);
  if (std::ssize(rows) <= page.size) return reply;
  const SessionRow& last = rows[page.size - 1];
  std::vector<std::string> token = {last.key.user, last.key.session};
  if (by_age) token.push_back(absl::StrCat(last.record.updated()));
  reply.set_next_page_token(PageToken(token));
  return reply;
}

absl::StatusOr<v1::ListUsersResponse> Sessions::ListUsers(CallContext& call, const v1::ListUsersRequest& request) {
  RETURN_IF_ERROR(CheckOptionalId(request.contains(), "contains"));
  ASSIGN_OR_RETURN(const Page page, ReadPage(request.page_size(), request.page_token(), 1));
  ASSIGN_OR_RETURN(const auto users, store_.Fetch(call, [&](Transaction& txn) {
    return FindUsersAfter(txn, {call.tenant(), page.after[0]}, absl::AsciiStrToLower(request.contains()),
                          page.size + 1);
  }));
  v1::ListUsersResponse reply;
  for (const auto& [id, sessions] : absl::MakeSpan(users).subspan(0, page.size)) {
    v1::UserInfo& user = *reply.add_users();
    user.set_user_id(id);
    user.set_sessions(sessions);
  }
  if (std::ssize(users) > page.size) reply.set_next_page_token(PageToken({users[page.size - 1].first}));
  return reply;
}

absl::StatusOr<v1::ListMessagesResponse> Sessions::ListMessages(CallContext& call,
                                                                const v1::ListMessagesRequest& request) {
  ASSIGN_OR_RETURN(const SessionKey key, SessionKeyOf(call.tenant(), request));
  RETURN_IF_ERROR(CheckFormat(request.format(), "format"));
  ASSIGN_OR_RETURN(const Page page, ReadPage(request.page_size(), request.page_token(), 1));
  // Positions from 1 are sequence numbers. The opening system messages stand before them, ending at 0.
  if (request.first_sequence() < 0) return Invalid("first_sequence: must not be negative");
  int64_t next = request.first_sequence() > 0 ? request.first_sequence() : std::numeric_limits<int64_t>::min();
  if (!request.page_token().empty() && !absl::SimpleAtoi(page.after[0], &next))
    return Invalid("page_token: is not from ListMessages");
  return store_.Fetch(call, [&](Transaction& txn) -> absl::StatusOr<v1::ListMessagesResponse> {
    ASSIGN_OR_RETURN(const SessionRow session, ReadSession(txn, key));
    const int64_t first = 1 - session.record.preamble_size();
    MessagePage messages(page.size, request.format());
    for (int64_t at = std::max(next, first); at <= session.record.last_sequence(); ++at) {
      StoredMessage row;
      if (at > 0) {
        ASSIGN_OR_RETURN(row, ReadMessage(txn, key, at));
      } else {
        const storage::Preamble& preamble = session.record.preamble(static_cast<int>(at - first));
        row = {preamble.entry(), preamble.original()};
      }
      if (!messages.Add(row)) return std::move(messages).Finish(PageToken({absl::StrCat(at)}));
    }
    return std::move(messages).Finish("");
  });
}

absl::StatusOr<v1::GetOriginalResponse> Sessions::GetOriginal(CallContext& call,
                                                              const v1::GetOriginalRequest& request) {
  ASSIGN_OR_RETURN(const SessionKey key, SessionKeyOf(call.tenant(), request));
  ASSIGN_OR_RETURN(const StoredMessage row,
                   store_.Fetch(call, [&](Transaction& txn) { return ReadMessage(txn, key, request.sequence()); }));
  return SelectOriginal(row.entry.message(), request);
}

absl::StatusOr<v1::RedactMessageResponse> Sessions::Redact(CallContext& call, const v1::RedactMessageRequest& request) {
  ASSIGN_OR_RETURN(const SessionKey key, SessionKeyOf(call.tenant(), request));
  const std::string replacement = request.replacement().empty() ? "[redacted]" : request.replacement();
  // A tenant that is over its quota can still redact, but cannot store more that way.
  constexpr size_t kFreeBytes = 256;
  if (replacement.size() > kFreeBytes) RETURN_IF_ERROR(call.Charge(replacement.size()));
  RETURN_IF_ERROR(short_term_.Redact(call, key, request.sequence(), replacement));
  openings_.Forget(key.tenant);
  return v1::RedactMessageResponse();
}

absl::StatusOr<v1::DeleteSessionResponse> Sessions::Delete(CallContext& call, const v1::DeleteSessionRequest& request) {
  ASSIGN_OR_RETURN(const SessionKey key, SessionKeyOf(call.tenant(), request));
  RETURN_IF_ERROR(short_term_.Delete(call, key));
  openings_.Forget(key.tenant);
  return v1::DeleteSessionResponse();
}

}  // namespace contextd
