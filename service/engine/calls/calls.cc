#include "service/engine/calls/calls.h"

#include <set>
#include <tuple>

#include "absl/strings/numbers.h"
#include "base/yaml.h"
#include "memory/session/message.h"
#include "memory/store/tables/calls.h"
#include "memory/store/tables/sessions.h"
#include "service/audit/past_calls.h"
#include "service/engine/calls/explain.h"
#include "service/engine/calls/overview.h"
#include "service/engine/calls/past_call.h"
#include "service/engine/checks.h"
#include "service/formats/format.h"

namespace contextd {
namespace {

constexpr size_t kLongestPhrase = 1024;
constexpr size_t kMostAuditedSessions = 50;
constexpr int kMostAuditedCalls = 20'000;
constexpr int64_t kPage = 256;

absl::Status AddMessages(v1::GetCallResponse& reply) {
  ASSIGN_OR_RETURN(Json body, Json::Parse(reply.request_json()));
  if (reply.call().format() == v1::FORMAT_UNSPECIFIED) {
    v1::AssembleContextResponse typed;
    RETURN_IF_ERROR(JsonToProto(body, typed));
    reply.mutable_messages()->Swap(typed.mutable_messages());
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(Delivery delivery, ReadMessages(body, reply.call().format()));
  for (Received& each : delivery.messages) *reply.add_messages() = std::move(each.message);
  return absl::OkStatus();
}

// At most `limit` from `first` on, with those that a branch shares.
absl::StatusOr<std::vector<CallRow>> ReadAllCalls(Transaction& txn, const SessionKey& key, int64_t first,
                                                  int64_t limit) {
  ASSIGN_OR_RETURN(const SessionRow session, ReadSession(txn, key));
  std::vector<CallRow> all;
  while (std::ssize(all) < limit && first <= session.record.last_call()) {
    ASSIGN_OR_RETURN(const SessionRow owner, OwnerOfCall(txn, session, first));
    ASSIGN_OR_RETURN(std::vector<CallRow> rows, ReadCalls(txn, owner.key, first, limit - std::ssize(all)));
    for (CallRow& row : rows) {
      if (row.call.info().call() <= owner.record.last_call()) all.push_back(std::move(row));
    }
    first = std::max(first, owner.record.last_call()) + 1;
  }
  return all;
}

// By user, number and time. A fork of format 2 has a copy of each call before it.
using CallsSeen = std::set<std::tuple<std::string, int64_t, int64_t, int>>;

// Returns how many calls it read.
absl::StatusOr<int> AuditSession(const CallContext& call, Transaction& txn, const SessionRow& session, int most,
                                 const Catalog& catalog, CallsSeen& seen, PastCallsAudit& audit) {
  audit.BeginSession(session.record.frame().setting().declared_tools());
  for (int64_t first = 1; first <= session.record.last_sequence(); first += kPage) {
    RETURN_IF_ERROR(call.Check());
    RETURN_IF_ERROR(ReadEntries(txn, session.key, first, first + kPage - 1,
                                [&](const storage::LogEntry& entry) { audit.AddMessage(entry); }));
  }
  ASSIGN_OR_RETURN(const int64_t first, ReadWholeCall(txn, session.key, session.record.last_call() - most + 1));
  KeptCall kept;
  v1::GetCallResponse report;
  int calls = 0;
  RETURN_IF_ERROR(ForEachCallRow(txn, session.key, first, [&](const CallRow& row) -> absl::Status {
    RETURN_IF_ERROR(call.Check());
    RETURN_IF_ERROR(Advance(row, kept));
    if (kept.info.call() <= session.record.last_call() - most || !report.ParseFromString(kept.report))
      return absl::OkStatus();
    if (!seen.emplace(session.key.user, kept.info.call(), kept.info.time().seconds(), kept.info.time().nanos()).second)
      return absl::OkStatus();
    *report.mutable_call() = kept.info;
    audit.AddCall(report, *catalog.FindModel(kept.info.model(), kept.info.format()).facts);
    ++calls;
    return absl::OkStatus();
  }));
  return calls;
}

}  // namespace

absl::StatusOr<v1::ListCallsResponse> Calls::List(CallContext& call, const v1::ListCallsRequest& request) {
  ASSIGN_OR_RETURN(const SessionKey key, SessionKeyOf(call.tenant(), request));
  ASSIGN_OR_RETURN(const Page page, ReadPage(request.page_size(), request.page_token(), 1));
  int64_t first = 1;
  if (!request.page_token().empty() && !absl::SimpleAtoi(page.after[0], &first))
    return Invalid("page_token: is not from ListCalls");
  ASSIGN_OR_RETURN(std::vector<CallRow> rows, store_.Fetch(call, [&](Transaction& txn) {
    return ReadAllCalls(txn, key, std::max<int64_t>(first, 1), page.size + 1);
  }));
  v1::ListCallsResponse reply;
  for (CallRow& row : rows) {
    if (reply.calls_size() == page.size) {
      reply.set_next_page_token(PageToken({absl::StrCat(row.call.info().call())}));
    } else {
      reply.add_calls()->Swap(row.call.mutable_info());
    }
  }
  return reply;
}

absl::StatusOr<v1::GetCallResponse> Calls::Get(CallContext& call, const v1::GetCallRequest& request) {
  ASSIGN_OR_RETURN(const SessionKey key, SessionKeyOf(call.tenant(), request));
  ASSIGN_OR_RETURN(PastCall past,
                   store_.Fetch(call, [&](Transaction& txn) { return PastCall::Read(txn, key, request.call()); }));
  past.report.set_request_json(past.Body());
  // A redaction may have left a body that no provider would take.
  if (const absl::Status read = request.with_messages() ? AddMessages(past.report) : absl::OkStatus();
      !past.report.redacted())
    RETURN_IF_ERROR(read);
  return std::move(past.report);
}

absl::StatusOr<v1::ExplainPhraseResponse> Calls::Explain(CallContext& call, const v1::ExplainPhraseRequest& request) {
  ASSIGN_OR_RETURN(const SessionKey key, SessionKeyOf(call.tenant(), request));
  if (IsBlank(request.phrase())) return Invalid("phrase: is required");
  RETURN_IF_ERROR(CheckSize(request.phrase().size(), kLongestPhrase, "phrase"));
  return store_.Fetch(call, [&](Transaction& txn) -> absl::StatusOr<v1::ExplainPhraseResponse> {
    ASSIGN_OR_RETURN(const PastCall past, PastCall::Read(txn, key, request.call()));
    // An agent that came with its request, or has been deleted since, cannot be read.
    const std::string& id = past.report.call().agent_id();
    const absl::StatusOr<Agents::Resolved> resolved =
        id.empty() ? absl::NotFoundError("") : agents_.Resolve(txn, key.tenant, id, nullptr);
    if (!absl::IsNotFound(resolved.status())) RETURN_IF_ERROR(resolved.status());
    return ExplainPhrase(call, txn, past, resolved.ok() ? resolved->agent.get() : nullptr, request.phrase(),
                         catalog_.counter());
  });
}

absl::StatusOr<v1::AuditCallsResponse> Calls::Audit(CallContext& call, const v1::AuditCallsRequest& request) {
  RETURN_IF_ERROR(CheckOptionalId(request.agent_id(), "agent_id"));
  std::vector<SessionRow> sessions;
  if (!request.session_id().empty()) {
    ASSIGN_OR_RETURN(const SessionKey key, SessionKeyOf(call.tenant(), request));
    ASSIGN_OR_RETURN(sessions.emplace_back(),
                     store_.Fetch(call, [&](Transaction& txn) { return ReadExistingSession(txn, key); }));
  } else {
    const auto take = [&](SessionRow& row) {
      if (row.record.agent_id() == request.agent_id() && row.record.last_call() > 0) sessions.push_back(std::move(row));
      return sessions.size() < kMostAuditedSessions;
    };
    RETURN_IF_ERROR(ForEachRecentSession(call, store_, absl::InfinitePast(), take).status());
  }
  if (sessions.empty() && !request.agent_id().empty()) {
    RETURN_IF_ERROR(store_.Read(call, [&](Transaction& txn) {
      return agents_.Resolve(txn, call.tenant(), request.agent_id(), nullptr).status();
    }));
  }
  PastCallsAudit audit;
  CallsSeen seen;
  v1::AuditCallsResponse reply;
  if (!sessions.empty()) reply.set_model(sessions.front().record.frame().setting().model());
  for (const SessionRow& session : sessions) {
    if (reply.calls() >= kMostAuditedCalls) break;
    ASSIGN_OR_RETURN(const int calls, store_.Fetch(call, [&](Transaction& txn) {
      return AuditSession(call, txn, session, kMostAuditedCalls - reply.calls(), catalog_, seen, audit);
    }));
    reply.set_calls(reply.calls() + calls);
    reply.set_sessions(reply.sessions() + (calls > 0 ? 1 : 0));
  }
  for (v1::Finding& finding : audit.Findings()) *reply.add_findings() = std::move(finding);
  return reply;
}

}  // namespace contextd
