#include "service/engine/calls/overview.h"

#include <algorithm>
#include <set>

#include "memory/store/tables/sessions.h"
#include "service/engine/checks.h"
#include "service/engine/ledger/holdout.h"
#include "service/engine/manage/sessions.h"

namespace contextd {
namespace {

constexpr int64_t kPage = 100;
constexpr int kMostSessions = 2000;
constexpr size_t kDearest = 10;

// Sessions come newest first, so the first to have a warning is its example.
void Add(const v1::SessionInfo& session, v1::CallTotals& sum) {
  const v1::CallTotals& more = session.totals();
  AddTotals(more, 1, sum);
  for (const v1::WarningCount& count : more.warnings()) {
    const auto found = std::ranges::find(*sum.mutable_warnings(), count.code(), &v1::WarningCount::code);
    if (found != sum.mutable_warnings()->end()) {
      found->set_calls(found->calls() + count.calls());
      continue;
    }
    v1::WarningCount& first = *sum.add_warnings() = count;
    first.set_user_id(session.user_id());
    first.set_session_id(session.session_id());
    first.set_last_call(std::min(count.last_call(), session.last_call()));
  }
}

}  // namespace

absl::StatusOr<bool> ForEachRecentSession(const CallContext& call, Store& store, absl::Time since,
                                          absl::FunctionRef<bool(SessionRow&)> visit) {
  SessionKey after{{call.tenant(), ""}, ""};
  int64_t updated = kNewest;
  for (int seen = 0;;) {
    ASSIGN_OR_RETURN(std::vector<SessionRow> rows, store.Fetch(call, [&](Transaction& txn) {
      return FindSessionsBefore(txn, {}, updated, after, kPage);
    }));
    if (rows.empty()) return false;
    std::tie(updated, after) = std::pair(rows.back().record.updated(), rows.back().key);
    for (SessionRow& row : rows) {
      if (absl::FromUnixMicros(row.record.updated()) < since) return false;
      if (seen++ == kMostSessions) return true;
      if (!visit(row)) return false;
    }
  }
}

absl::StatusOr<v1::GetOverviewResponse> Overview::Get(CallContext& call, const v1::GetOverviewRequest& request) {
  ASSIGN_OR_RETURN(const int days, ReadDays(request.days()));
  v1::GetOverviewResponse reply;
  std::vector<v1::SessionInfo> sessions;
  std::set<std::string> agents;
  const absl::Time since = clock_() - (absl::Hours(24) * days);
  ASSIGN_OR_RETURN(const bool partial, ForEachRecentSession(call, store_, since, [&](const SessionRow& row) {
                     if (!request.run().empty() && row.record.run() != request.run()) return true;
                     reply.set_sessions(reply.sessions() + 1);
                     if (row.record.totals().calls() == 0) return true;
                     v1::SessionInfo& session = sessions.emplace_back(InfoOf(row));
                     if (!request.run().empty())
                       AddTotals(row.record.totals_before_run(), -1, *session.mutable_totals());
                     Add(session, *reply.mutable_totals());
                     agents.insert(row.record.agent_id());
                     return true;
                   }));
  reply.set_partial(partial);
  std::ranges::stable_sort(sessions, std::greater(), [](const v1::SessionInfo& each) {
    return std::pair(each.totals().dollars(), each.totals().tokens());
  });
  sessions.resize(std::min(sessions.size(), kDearest));
  reply.mutable_dearest()->Assign(sessions.begin(), sessions.end());
  reply.mutable_agent_ids()->Assign(agents.begin(), agents.end());
  reply.set_keeps_calls(keeps_calls_);
  const absl::MutexLock lock(&mutex_);
  reply.set_failed_assemblies(failed_[call.tenant()]);
  return reply;
}

absl::StatusOr<v1::DescribeServerResponse> Overview::Describe(CallContext& call,
                                                              const v1::DescribeServerRequest& /*request*/) {
  const absl::MutexLock lock(&mutex_);
  v1::DescribeServerResponse reply = server_;
  reply.set_tenant(call.tenant());
  return reply;
}

void Overview::SetAddresses(const std::string& grpc_address, const std::string& http_url) {
  const absl::MutexLock lock(&mutex_);
  server_.set_grpc_address(grpc_address);
  server_.set_http_url(http_url);
}

void Overview::CountFailedAssembly(const std::string& tenant) {
  const absl::MutexLock lock(&mutex_);
  ++failed_[tenant];
}

}  // namespace contextd
