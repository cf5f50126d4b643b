#include "service/engine/calls/past_call.h"

#include "memory/store/tables/sessions.h"

namespace contextd {

absl::StatusOr<PastCall> PastCall::Read(Transaction& txn, const SessionKey& key, int64_t number) {
  if (number < 0) return Invalid("call: must not be negative");
  PastCall past;
  ASSIGN_OR_RETURN(past.session, ReadExistingSession(txn, key));
  const int64_t last = past.session.record.last_call();
  if (last == 0)
    return absl::NotFoundError(absl::StrCat("session \"", key.session, "\" has no kept calls; see --keep_calls"));
  if (number > last)
    return absl::NotFoundError(
        absl::StrCat("session \"", key.session, "\" has no call ", number, "; its last is ", last));
  if (number == 0) number = last;
  ASSIGN_OR_RETURN(const SessionRow owner, OwnerOfCall(txn, past.session, number));
  ASSIGN_OR_RETURN(const auto kept, ReadKeptCall(txn, owner.key, number));
  if (!kept) return absl::NotFoundError(absl::StrCat("call ", number, " has expired; see --calls_retention_days"));
  if (!past.report.ParseFromString(kept->report)) return absl::DataLossError("the store holds a damaged call");
  *past.report.mutable_call() = kept->info;
  past.kept = kept;
  ASSIGN_OR_RETURN(past.pieces, PiecesSent(*kept));
  ASSIGN_OR_RETURN(FilledBody filled, FillHoles(txn, key, past.pieces));
  past.report.set_redacted(filled.redacted || kept->withheld);
  past.values = std::move(filled.values);
  return past;
}

std::string PastCall::Body() const {
  std::string body;
  for (size_t at = 0; at < pieces.size(); ++at) absl::StrAppend(&body, pieces[at].piece->lead(), values[at]);
  return body;
}

}  // namespace contextd
