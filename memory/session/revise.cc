#include "memory/session/revise.h"

#include <algorithm>

#include "base/erase_if.h"
#include "base/fingerprint.h"
#include "memory/session/remember.h"
#include "memory/session/turn.h"
#include "memory/session/typed.h"
#include "memory/summary/record.h"

namespace contextd {

namespace {

// One that had been dropped comes back.
void Restore(const storage::LogEntry& entry, Session& session) {
  const int64_t sequence = entry.message().sequence();
  std::vector<WindowMessage>& window = session.history.window;
  const auto found = std::ranges::lower_bound(window, sequence, {}, &WindowMessage::sequence);
  if (found != window.end() && found->sequence() == sequence) {
    *found = WindowMessage(entry);
  } else if (IsRaw(sequence, session.history.checkpoint->window())) {
    window.emplace(found, entry);
  }
}

void ReviseRecord(const std::vector<Revision>& revisions, Session& session) {
  const storage::Window& window = session.history.checkpoint->window();
  if (std::ranges::all_of(revisions, [&](const Revision& each) { return each.sequence > window.folded_through(); }))
    return;
  storage::Checkpoint checkpoint = *session.history.checkpoint;
  // A record that has lost a message's lines gets them again from the log.
  const bool returns = std::ranges::any_of(
      revisions, [&](const Revision& each) { return each.was_dropped && !IsRaw(each.sequence, window); });
  if (returns) checkpoint.mutable_digest()->mutable_record()->set_incomplete(true);
  if (ForgetRetracted(revisions, checkpoint) || returns)
    session.Apply(SessionEdit{.checkpoint = std::move(checkpoint)});
}

}  // namespace

void ReviseWindow(const Revision& revision, const TokenCounter& counter, std::vector<WindowMessage>& window) {
  const auto found = std::ranges::lower_bound(window, revision.sequence, {}, &WindowMessage::sequence);
  if (found == window.end() || found->sequence() != revision.sequence) return;
  if (!revision.message) {
    window.erase(found);
    return;
  }
  storage::LogEntry entry = *found->entry;
  *entry.mutable_message() = *revision.message;
  entry.set_tokens(LoggedTokens(entry.message(), counter));
  *found = WindowMessage(std::move(entry));
  found->revised = true;
}

bool ForgetRetracted(const std::vector<Revision>& revisions, storage::Checkpoint& checkpoint) {
  bool any = false;
  for (const Revision& revision : revisions) {
    if (!revision.retracted || revision.sequence > checkpoint.window().folded_through()) continue;
    ForgetMessage(revision.sequence, *checkpoint.mutable_digest());
    EraseIf(*checkpoint.mutable_digest()->mutable_record()->mutable_lines(),
            [&](const storage::Line& line) { return line.sequence() == revision.sequence; });
    any = true;
  }
  return any;
}

void Revise(std::vector<Revision> revisions, const TokenCounter& counter, Session& session) {
  if (revisions.empty()) return;
  // A fold that was carried back is new to the provider, if it now cuts messages that were others when it was made.
  const auto is_restored = [](const Revision& revision) { return revision.restored.has_value(); };
  if (session.changes.rewound_to && session.changes.folded && std::ranges::any_of(revisions, is_restored))
    session.Apply(FrameEdit{.causes = {v1::EPOCH_CAUSE_FOLD}});
  for (const Revision& revision : revisions)
    revision.restored ? Restore(*revision.restored, session) : ReviseWindow(revision, counter, session.history.window);
  for (const Revision& revision : revisions) {
    if (!revision.restored || !revision.was_retracted) continue;
    RememberMessage(*revision.restored, counter, session);
    session.changes.resent = true;
  }
  ReviseRecord(revisions, session);
  const auto is_summarised = [&](const Revision& each) {
    return each.retracted && each.sequence <= session.frame().own_summary().through();
  };
  if (std::ranges::any_of(revisions, is_summarised)) session.Apply(FrameEdit{.drops_own_summary = true});
  session.record.set_has_revisions(true);
  session.record.set_history_stamp(RandomStamp());
  session.changes.revisions = std::move(revisions);
  ++session.revision;
}

std::optional<storage::Checkpoint> CarriedBack(storage::Checkpoint checkpoint, int64_t sequence,
                                               const Session& session) {
  // A fold keeps the newest exchanges whole. What it has cut must not become the newest.
  constexpr int64_t kMostPassed = 8;
  storage::Window& window = *checkpoint.mutable_window();
  const auto cuts_it = [&](const storage::Cut& cut) {
    return cut.sequence() >= sequence && (cut.masked() || cut.limit() > 0);
  };
  const auto asks = [](const StoredMessage& row) { return IsFromPerson(row.entry.message()); };
  const bool has_request = window.requests_from() <= sequence || std::ranges::any_of(session.changes.appended, asks);
  if (!window.in_place() || checkpoint.sequence() <= sequence || checkpoint.sequence() > sequence + kMostPassed ||
      window.folded_through() >= sequence || !has_request || !checkpoint.digest().summaries().empty() ||
      std::ranges::any_of(window.cuts(), cuts_it))
    return std::nullopt;
  EraseIf(*window.mutable_cuts(), [&](const storage::Cut& cut) { return cut.sequence() > sequence; });
  window.set_reasoning_from(std::min(window.reasoning_from(), sequence + 1));
  checkpoint.set_sequence(sequence);
  return checkpoint;
}

}  // namespace contextd
