#include "service/engine/ledger/rereads.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "memory/summary/quote/outcome.h"

namespace contextd {
namespace {

// A shorter result may well come twice by chance.
constexpr int kLeastTokens = 100;
constexpr int kMostReads = 256;

uint32_t HashOf(const WindowMessage& result, const std::vector<WindowMessage>& window) {
  const storage::CallRef& call = result.entry->call();
  const auto reply = std::ranges::lower_bound(window, call.sequence(), {}, &WindowMessage::sequence);
  const bool found = reply != window.end() && reply->sequence() == call.sequence() &&
                     call.index() < reply->message().tool_calls_size();
  const uint64_t asked =
      Fingerprint(found ? reply->message().tool_calls(call.index()).arguments_json() : "", Fingerprint(call.name()));
  return static_cast<uint32_t>(Fingerprint(TextOf(result.message()), asked));
}

bool HasFailed(const v1::Message& result) { return result.is_error() || !FailureLines(TextOf(result), false).empty(); }

bool WasLeftOut(int64_t sequence, const storage::Checkpoint& checkpoint) {
  const storage::Window& window = checkpoint.window();
  const auto cuts_it = [&](const storage::Cut& cut) {
    return cut.sequence() == sequence && (cut.masked() || cut.limit() > 0);
  };
  return (!IsRaw(sequence, window) || std::ranges::any_of(window.cuts(), cuts_it)) &&
         std::ranges::count(checkpoint.digest().excerpts(), sequence, &storage::Excerpt::sequence) == 0;
}

}  // namespace

Rereads FindRereads(const Session& session, bool all_was_seen, storage::Ledger& ledger, v1::CallTotals& totals) {
  const std::vector<WindowMessage>& window = session.history.window;
  const storage::Entry& last = ledger.last();
  // The model chose its calls by the last request, which had this checkpoint unless there has just been a fold.
  const bool saw_fold = !all_was_seen && last.has_with() && !last.fell_back() &&
                        session.history.checkpoint->sequence() <= last.last_sequence();
  Rereads rereads;
  bool others = false;
  bool asked = false;
  // Of a conversation that began elsewhere, earlier results came of calls that are not counted.
  const int64_t counted_from = last.last_sequence() > 0 ? 0 : session.record.last_speech();
  for (auto item = std::ranges::upper_bound(window, last.last_sequence(), {}, &WindowMessage::sequence);
       item != window.end(); ++item) {
    asked |= IsFromPerson(item->message());
    if (!item->entry->has_call()) continue;
    const int counts = item->sequence() > counted_from ? 1 : 0;
    totals.set_results(totals.results() + counts);
    if (session.record.group() != v1::HOLDOUT_GROUP_UNSPECIFIED && HasFailed(item->message()))
      totals.set_failed_results(totals.failed_results() + counts);
    bool again = false;
    if (item->entry->tokens() >= kLeastTokens) {
      const uint32_t hash = HashOf(*item, window);
      const auto at = static_cast<int>(std::ranges::find(ledger.reads(), hash) - ledger.reads().begin());
      const bool known = at < std::min(ledger.reads_size(), ledger.read_sequences_size());
      totals.set_repeated_results(totals.repeated_results() + (known ? counts : 0));
      again = known && saw_fold && ledger.read_sequences(at) >= last.first_sequence() &&
              WasLeftOut(ledger.read_sequences(at), *session.history.checkpoint);
      if (known || ledger.read_sequences_size() >= kMostReads) {
        ledger.mutable_reads()->erase(ledger.reads().begin() + (known ? at : 0));
        ledger.mutable_read_sequences()->erase(ledger.read_sequences().begin() + (known ? at : 0));
      }
      ledger.add_reads(hash);
      ledger.add_read_sequences(item->sequence());
    }
    others |= !again;
    totals.set_second_reads(totals.second_reads() + (again ? 1 : 0));
    rereads.fresh += again ? item->entry->tokens() : 0;
  }
  ledger.set_reread_tokens(rereads.total = ledger.reread_tokens() + rereads.fresh);
  rereads.only = rereads.fresh > 0 && !others && !asked;
  totals.set_turns(totals.turns() + (asked ? 1 : 0));
  return rereads;
}

}  // namespace contextd
