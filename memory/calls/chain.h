#pragma once

#include <memory>
#include <string>

#include "memory/calls/differ.h"
#include "memory/rows.h"

// Each call is stored as its difference from the one before, back to a whole one. See storage::Call.
namespace contextd {

// A past call with every difference up to it applied.
struct KeptCall {
  v1::Call info;
  // The body that assembly gave, or the one that went out in its place if that was known then.
  Pieces pieces;
  // The body that the proxy fell back to afterwards, if it did.
  Pieces instead;
  // A serialized GetCallResponse, without the body.
  std::string report;
  // See storage::Call.
  bool withheld = false;
  // How many differences lie between it and a whole call.
  int depth = 0;
  // Roughly the memory that it takes.
  size_t bytes = 0;
};

absl::StatusOr<storage::Difference> Unpack(const storage::Call& call);
void Pack(const storage::Difference& difference, storage::Call& call);

// The row of `call`, which `steps` made from `before`. With a null `before`, or after many differences, it is whole.
// Sets the call's depth and size.
CallRow RowOf(KeptCall& call, const KeptCall* before, BodySteps steps);

// Makes `call` the one of `row`, which is whole or follows it.
absl::Status Advance(const CallRow& row, KeptCall& call);

// Null if there is no such call. It goes on from `known`, an earlier call of the session, if that saves reading.
absl::StatusOr<std::shared_ptr<const KeptCall>> ReadKeptCall(Transaction& txn, const SessionKey& key, int64_t number,
                                                             std::shared_ptr<const KeptCall> known = nullptr);

// Visits the session's rows from call `first` on, in order.
absl::Status ForEachCallRow(Transaction& txn, const SessionKey& key, int64_t first,
                            absl::FunctionRef<absl::Status(CallRow&)> visit);

}  // namespace contextd
