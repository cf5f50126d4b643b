#include "memory/session/stored/outcomes.h"

#include "memory/session/remember.h"
#include "memory/store/tables/sessions.h"
#include "memory/summary/quote/quote.h"

namespace contextd {

absl::Status RememberOutcomes(Transaction& txn, const SessionKey& from,
                              absl::Span<const storage::LogEntry* const> entries, Session& session) {
  std::vector<storage::Memory>& memories = session.changes.memories;
  v1::Message stored;
  for (const storage::LogEntry* entry : entries) {
    if (!MayBeOutcome(*entry, session)) continue;
    const int64_t call = entry->call().sequence();
    const v1::Message* reply = FindMessage(entries, call);
    if (reply == nullptr && stored.sequence() != call)
      RETURN_IF_ERROR(
          ReadEntries(txn, from, call, call, [&](const storage::LogEntry& row) { stored = row.message(); }));
    if (reply == nullptr) reply = &stored;
    if (reply->sequence() != call || entry->call().index() >= reply->tool_calls_size()) continue;
    if (std::optional<storage::Memory> outcome = OutcomeOf(*entry, *reply, session))
      memories.push_back(*std::move(outcome));
  }
  std::ranges::stable_sort(memories, {}, &storage::Memory::sequence);
  return absl::OkStatus();
}

}  // namespace contextd
