#pragma once

#include "service/agent/catalog.h"
#include "service/assembly/report.h"
#include "service/engine/dispatch.h"

// Enters a session's calls in its own totals, and in its changes for the Ledger.
namespace contextd {

enum class Booked : uint8_t { kNew, kRetry };

// At its estimate, unless it is a backend's retry of the last call. Either way the reply gets its costs.
Booked BookCall(const Dispatch& dispatch, const Catalog& catalog, Assembly& assembly, Session& session);

// Replaces the estimate of one of the session's calls by its bill.
void BookBill(storage::Entry entry, const v1::Usage& usage, const Catalog& catalog, Session& session);

// A call in which the agent's own model wrote a summary. Without contextd there would have been none. `written` is the
// estimate of its output, for when there is no bill.
void BookSummary(const std::optional<v1::Usage>& usage, int written, const Catalog& catalog, Session& session);

// Whether the edits that nobody asked for have kept losing money. They are tried again once the client's own request
// has doubled.
bool IsLosing(const storage::Ledger& ledger, int64_t own_tokens);

}  // namespace contextd
