#include "service/engine/ledger/ledger.h"

#include "base/status.h"
#include "memory/session/stored/branches.h"
#include "memory/store/tables/savings.h"
#include "service/engine/calls/overview.h"
#include "service/engine/checks.h"
#include "service/engine/ledger/account.h"
#include "service/engine/ledger/holdout.h"

namespace contextd {

Ledger::Ledger(Store& store, const Catalog& catalog, std::function<absl::Time()> clock)
    : store_(store), catalog_(catalog), clock_(std::move(clock)), thread_([this] {
        const absl::Status status = Flush(CallContext::InBackground());
        return status.ok() ? Background::Result::kIdle : Background::ResultOf(status);
      }) {}

void Ledger::Post(const std::string& tenant, const v1::Savings& more) {
  const absl::MutexLock lock(&mutex_);
  const auto [sum, is_new] =
      posted_.try_emplace({tenant, more.day(), more.model(), more.agent_id(), more.shadow()}, more);
  if (!is_new) Add(more, 1, sum->second);
}

absl::Status Ledger::Flush(const CallContext& call) {
  const absl::MutexLock flushing(&flushing_);
  Sums sums;
  if (const absl::MutexLock lock(&mutex_); !posted_.empty()) sums.swap(posted_);
  if (sums.empty()) return absl::OkStatus();
  const absl::Status status = store_.Write(call, [&](Transaction& txn) -> absl::Status {
    for (const auto& [key, sum] : sums) RETURN_IF_ERROR(AddSavings(txn, std::get<0>(key), sum));
    return absl::OkStatus();
  });
  if (status.ok()) return status;
  for (const auto& [key, sum] : sums) Post(std::get<0>(key), sum);
  return status;
}

absl::StatusOr<v1::GetSavingsResponse> Ledger::GetSavings(CallContext& call, const v1::GetSavingsRequest& request) {
  ASSIGN_OR_RETURN(const int days, ReadDays(request.days()));
  RETURN_IF_ERROR(Flush(call));
  const absl::CivilDay today = absl::ToCivilDay(clock_(), absl::UTCTimeZone());
  const absl::Time since = absl::FromCivil(today + 1 - days, absl::UTCTimeZone());
  const std::string first = DayOf(since);
  ASSIGN_OR_RETURN(v1::GetSavingsResponse reply,
                   store_.Fetch(call, [&](Transaction& txn) { return ReadSavings(txn, call.tenant(), first); }));
  for (v1::Savings& row : *reply.mutable_rows()) {
    if (const std::optional<double> price = catalog_.FindInputPrice(row.model())) row.set_input_price(*price);
  }
  std::map<std::pair<v1::HoldoutGroup, std::string>, v1::CallTotals> units;
  RETURN_IF_ERROR(ForEachRecentSession(call, store_, since, [&](const SessionRow& row) {
                    if (row.record.group() != v1::HOLDOUT_GROUP_UNSPECIFIED)
                      AddTotals(row.record.totals(), 1,
                                units[{row.record.group(), absl::StrCat(row.key.Prefix(), StemOf(row.key.session))}]);
                    return true;
                  }).status());
  std::map<v1::HoldoutGroup, std::vector<v1::CallTotals>> groups;
  for (auto& [unit, totals] : units) groups[unit.first].push_back(std::move(totals));
  if (!units.empty())
    *reply.mutable_holdout() = CompareGroups(groups[v1::HOLDOUT_GROUP_EDITED], groups[v1::HOLDOUT_GROUP_HELD_OUT]);
  return reply;
}

}  // namespace contextd
