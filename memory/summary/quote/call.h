#pragma once

#include "contextd/storage/log.pb.h"
#include "memory/session/quotable.h"
#include "memory/summary/line.h"

namespace contextd {

// A line for the call that `result` answers, with its outcome, and then lines for the parts of a large JSON result.
// `reply` made the call. It is null if it was folded before the result came.
LineList QuoteExchange(const v1::Message* reply, const storage::LogEntry& result, CredentialFilter& credentials);

// A line for a call that has no result.
Line QuoteUnanswered(const v1::Message& reply, int index, CredentialFilter& credentials);

}  // namespace contextd
