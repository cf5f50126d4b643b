#pragma once

#include "memory/session/session.h"

namespace contextd {

// A model that makes a call again and gets the same long result, which contextd had left out, is taken to have done so
// because of that. Without contextd, the history would lack the second copy.
struct Rereads {
  // The tokens of all such results in the session, and of those that are new in this request.
  int64_t total = 0;
  int64_t fresh = 0;
  // The request brings no other result, so the whole call is extra.
  bool only = false;
};

// Looks at the messages that the ledger's last entry lacks, and notes their results in it.
// It also counts the new turn and results in `totals`.
Rereads FindRereads(const Session& session, bool all_was_seen, storage::Ledger& ledger, v1::CallTotals& totals);

}  // namespace contextd
