#include "service/engine/ledger/ledger.h"

#include "base/status.h"
#include "memory/store/tables/savings.h"
#include "service/engine/ledger/account.h"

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
  constexpr int kUsualDays = 30;
  constexpr int kMostDays = 3660;
  if (request.days() < 0 || request.days() > kMostDays) return Invalid("days: must be from 0 to ", Grouped(kMostDays));
  RETURN_IF_ERROR(Flush(call));
  const std::string first =
      DayOf(clock_() - (absl::Hours(24) * ((request.days() == 0 ? kUsualDays : request.days()) - 1)));
  ASSIGN_OR_RETURN(v1::GetSavingsResponse reply,
                   store_.Fetch(call, [&](Transaction& txn) { return ReadSavings(txn, call.tenant(), first); }));
  for (v1::Savings& row : *reply.mutable_rows()) {
    if (const std::optional<double> price = catalog_.FindInputPrice(row.model())) row.set_input_price(*price);
  }
  return reply;
}

}  // namespace contextd
