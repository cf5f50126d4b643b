#include "service/frontdoor/upkeep.h"

#include <spdlog/spdlog.h>

#include "base/call_context.h"
#include "memory/store/tables/quotas.h"
#include "service/engine/engine.h"
#include "service/frontdoor/metrics.h"
#include "service/frontdoor/warm_up.h"

namespace contextd {
namespace {

constexpr absl::Duration kPause = absl::Seconds(1);
constexpr absl::Duration kProbeTime = absl::Seconds(2);
// A single slow answer is no outage.
constexpr int kFailuresOfAnOutage = 2;

void Log(const char* event, const absl::Status& status) {
  if (!status.ok()) spdlog::error(R"("event":"{}","error":{})", event, Quoted(status.message()));
}

}  // namespace

Upkeep::Upkeep(Parts parts) : parts_(std::move(parts)) {
  for (const auto task :
       {&Upkeep::WarmUp, &Upkeep::WatchStore, &Upkeep::WatchKeys, &Upkeep::Retain, &Upkeep::Measure}) {
    threads_.emplace_back([this, task] {
      const CallContext call("", absl::InfiniteFuture(), [this] { return stopping_.HasBeenNotified(); });
      while (!stopping_.WaitForNotificationWithTimeout((this->*task)(call))) continue;
    });
  }
}

Upkeep::~Upkeep() { stopping_.Notify(); }

absl::Duration Upkeep::WarmUp(const CallContext& call) {
  if (parts_.health.loads_every_model) LoadModels(parts_.engine.models());
  // Without its store a server is as ready as it can be, and the proxy has calls to forward.
  for (const Tenant& tenant : parts_.tenants.All()) {
    if (!LoadCollections(call, tenant.name, parts_.engine).ok()) break;
  }
  if (!call.cancelled()) parts_.health.ready();
  return absl::InfiniteDuration();
}

absl::Duration Upkeep::WatchStore(const CallContext& /*call*/) {
  const CallContext briefly = CallContext::WithTimeout(kProbeTime);
  const absl::Status status =
      parts_.engine.store().Fetch(briefly, [](Transaction& txn) { return ReadUser(txn, {}); }).status();
  const bool was_up = failed_probes_ < kFailuresOfAnOutage;
  failed_probes_ = status.ok() ? 0 : failed_probes_ + 1;
  const bool up = failed_probes_ < kFailuresOfAnOutage;
  parts_.metrics.SetStoreUp(up);
  if (up == was_up) return kPause;
  Log("store_down", status);
  if (up) spdlog::info(R"("event":"store_up")");
  parts_.health.store_is_up(up);
  return kPause;
}

absl::Duration Upkeep::WatchKeys(const CallContext& /*call*/) {
  const absl::StatusOr<bool> changed = parts_.tenants.Reload();
  if (changed.value_or(false)) spdlog::info(R"("event":"keys_reloaded")");
  if (std::exchange(keys_, changed.status()) != changed.status()) Log("keys_not_reloaded", keys_);
  parts_.metrics.SetKeysFileValid(keys_.ok());
  return kPause;
}

absl::Duration Upkeep::Retain(const CallContext& call) {
  size_t found = 0;
  for (const Tenant& tenant : parts_.tenants.All()) {
    if (tenant.retention_days == 0) continue;
    const absl::Time before = absl::Now() - (absl::Hours(24) * tenant.retention_days);
    const absl::Status status = parts_.engine.store().Claim(call, "retain " + tenant.name, [&]() -> absl::Status {
      ASSIGN_OR_RETURN(const size_t sessions, parts_.engine.short_term().DeleteIdle(call, tenant.name, before));
      found += sessions;
      return absl::OkStatus();
    });
    if (!absl::IsUnavailable(status)) Log("retention_failed", status);
  }
  return found > 0 ? absl::ZeroDuration() : kPause;
}

absl::Duration Upkeep::Measure(const CallContext& call) {
  Store& store = parts_.engine.store();
  if (const absl::Status status = SettleCharges(call, store); !absl::IsUnavailable(status))
    Log("measuring_failed", status);
  for (const Tenant& tenant : parts_.tenants.All()) {
    if (tenant.storage_mb == 0) continue;
    const absl::StatusOr<int64_t> bytes =
        parts_.admission.Recount(tenant.name, [&] { return ReadStoredBytes(call, store, tenant.name); });
    Log("measuring_failed", bytes.status());
    if (bytes.ok()) parts_.metrics.SetStorage(tenant.name, *bytes);
  }
  return kPause;
}

}  // namespace contextd
