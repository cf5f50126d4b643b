#pragma once

#include <memory>
#include <string>

#include "memory/calls/differ.h"
#include "memory/rows.h"

// Each call is stored as its difference from the one before, back to a whole one. See storage::Call.
namespace contextd {

// A past call with every difference up to it applied.
struct KeptCall {
  // A difference, and those back to the whole call.
  struct Link {
    storage::Difference difference;
    std::shared_ptr<const Link> earlier;
  };

  v1::Call info;
  // What the next call builds on. See PiecesSent.
  Pieces pieces;
  // A serialized GetCallResponse, without the body.
  std::string report;
  // See storage::Call.
  bool withheld = false;
  // Owns the pieces.
  std::shared_ptr<const Link> link;
  int links = 0;
  // Roughly the memory that the links take.
  size_t bytes = 0;
};

absl::StatusOr<storage::Difference> Unpack(const storage::Call& call);
void Pack(const storage::Difference& difference, storage::Call& call);

// Gives `call`, which has its info and report, the pieces that `change` makes from `before`, and returns its row. After
// many differences the row is whole. `before` is empty for a session's first call.
absl::StatusOr<CallRow> Extend(const KeptCall& before, storage::Difference change, KeptCall& call);

// The row of a call whose earlier ones are to be deleted.
absl::StatusOr<CallRow> WholeRowOf(const KeptCall& call);

// The body that went out. It points into `call`.
absl::StatusOr<Pieces> PiecesSent(const KeptCall& call);

// Makes `call` the one of `row`, which is whole or follows it.
absl::Status Advance(const CallRow& row, KeptCall& call);

// Null if there is no such call. It goes on from `known`, an earlier call of the session, if that saves reading.
absl::StatusOr<std::shared_ptr<const KeptCall>> ReadKeptCall(Transaction& txn, const SessionKey& key, int64_t number,
                                                             std::shared_ptr<const KeptCall> known = nullptr);

// The session that holds that call of this one: itself or, for a branch, one that it shares the call with.
absl::StatusOr<SessionRow> OwnerOfCall(Transaction& txn, SessionRow session, int64_t number);

// Visits the session's rows from call `first` on, in order.
absl::Status ForEachCallRow(Transaction& txn, const SessionKey& key, int64_t first,
                            absl::FunctionRef<absl::Status(CallRow&)> visit);

}  // namespace contextd
