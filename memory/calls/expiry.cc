#include "memory/calls/expiry.h"

#include "base/fingerprint.h"
#include "memory/calls/chain.h"
#include "memory/store/tables/calls.h"
#include "memory/store/tables/sessions.h"
#include "memory/store/tables/texts.h"
#include "memory/store/tables/users.h"

namespace contextd {
namespace {

constexpr int64_t kSessionsAtOnce = 16;

// The oldest call that stays must become whole.
absl::Status ExpireIn(const CallContext& call, Store& store, const SessionKey& key, absl::Time before) {
  SessionRow session;
  std::optional<CallRow> oldest;
  RETURN_IF_ERROR(store.Read(call, [&](Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(session, ReadSession(txn, key));
    ASSIGN_OR_RETURN(const int64_t first, ReadFirstCallSince(txn, key, before));
    ASSIGN_OR_RETURN(const auto kept, ReadKeptCall(txn, key, first));
    if (!kept || session.version == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(oldest, WholeRowOf(*kept));
    return absl::OkStatus();
  }));
  return store.Write(call, [&](Transaction& txn) -> absl::Status {
    RETURN_IF_ERROR(ContinueUserWrite(txn, key).status());
    // No replica may build on a call that it has cached and that is gone.
    session.record.set_history_stamp(RandomStamp());
    ASSIGN_OR_RETURN(const SessionRow now, ReadSession(txn, key));
    if (now.version != session.version) return absl::OkStatus();
    if (now.version != 0) RETURN_IF_ERROR(WriteSession(txn, session).status());
    RETURN_IF_ERROR(oldest ? WriteCall(txn, key, *oldest) : ReleaseTexts(txn, key, TextUse::kCalls));
    return DeleteCalls(txn, key, 0, oldest ? oldest->call.info().call() - 1 : kNewest);
  });
}

}  // namespace

absl::StatusOr<bool> DeleteExpiredCalls(const CallContext& call, Store& store, absl::Time now,
                                        absl::Duration retention) {
  const absl::Time before = now - retention;
  const absl::Time overdue = before - std::min(retention / 10, absl::Hours(24));
  ASSIGN_OR_RETURN(const std::vector<SessionKey> keys, store.Fetch(call, [&](Transaction& txn) {
    return ReadSessionsWithCallsBefore(txn, overdue, kSessionsAtOnce);
  }));
  for (const SessionKey& key : keys) RETURN_IF_ERROR(ExpireIn(call, store, key, before));
  return !keys.empty();
}

}  // namespace contextd
