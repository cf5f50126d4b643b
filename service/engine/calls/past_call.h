#pragma once

#include <memory>

#include "contextd/v1/calls.pb.h"
#include "memory/calls/chain.h"

namespace contextd {

// One stored call, made whole again.
struct PastCall {
  // NOT_FOUND if the session has no such call. Number 0 is its newest.
  static absl::StatusOr<PastCall> Read(Transaction& txn, const SessionKey& key, int64_t number);

  std::string Body() const;

  SessionRow session;
  // All that GetCall tells but the body.
  v1::GetCallResponse report;
  std::shared_ptr<const KeptCall> kept;
  // The body, and each piece's value with its holes filled.
  Pieces pieces;
  std::vector<std::string> values;
};

}  // namespace contextd
