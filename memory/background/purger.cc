#include "memory/background/purger.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "memory/store/tables/erasure.h"

namespace contextd {

absl::Status Purger::Purge(const CallContext& call) {
  ASSIGN_OR_RETURN(const std::vector<int64_t> before, store_.Fetch(call, ReadOwedPurges));
  ASSIGN_OR_RETURN(const NamedLocks::Hold hold, passes_.Lock(call, ""));
  ASSIGN_OR_RETURN(const std::vector<int64_t> owed, store_.Fetch(call, ReadOwedPurges));
  if (std::ranges::find_first_of(before, owed) == before.end()) return absl::OkStatus();
  RETURN_IF_ERROR(store_.Scrub(call));
  RETURN_IF_ERROR(store_.Write(call, [&](Transaction& txn) { return DeleteOwedPurges(txn, owed); }));
  spdlog::info(R"("event":"purged","erasures":{})", owed.size());
  return absl::OkStatus();
}

}  // namespace contextd
