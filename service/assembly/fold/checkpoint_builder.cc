#include "service/assembly/fold/checkpoint_builder.h"

#include "base/erase_if.h"
#include "memory/session/remember.h"
#include "memory/summary/drafts.h"
#include "memory/summary/summary.h"
#include "service/assembly/render/conversation.h"

namespace contextd {

CheckpointBuilder::CheckpointBuilder(const Session& session, int64_t pinned, const v1::HistoryOptions& options,
                                     const Model& model)
    : session_(session), options_(options), model_(model), pinned_(pinned) {
  for (const Unit unit : SplitUnits(session.history.window)) {
    if (unit.front().sequence() == pinned_) continue;
    units_.push_back(unit);
    for (const WindowMessage& item : unit) notes_.push_back(TakeNotes(*item.entry));
  }
}

CheckpointBuilder::Folded CheckpointBuilder::Build(size_t count, int room, absl::string_view raw_text,
                                                   const v1::Summary* given) const {
  Folded draft{.checkpoint = *session_.history.checkpoint};
  storage::Window& window = *draft.checkpoint.mutable_window();
  storage::Digest& digest = *draft.checkpoint.mutable_digest();
  std::vector<const Notes*> messages;
  messages.reserve(notes_.size());
  for (const Notes& notes : notes_) messages.push_back(&notes);
  if (count > 0) {
    const int64_t last = units_[count - 1].back().sequence();
    window.set_folded_through(std::max(window.folded_through(), last));
    window.set_pinned(pinned_ <= window.folded_through() ? pinned_ : 0);
    const auto end = std::ranges::upper_bound(messages, last, {}, &Notes::sequence);
    const auto folded = absl::MakeConstSpan(messages).first(end - messages.begin());
    storage::Summary summary =
        given != nullptr ? GivenSummary(*given, folded) : Summarise(folded, digest, options_, model_.counter);
    *digest.add_summaries() = std::move(summary);
    for (const Job& job : session_.summary_jobs) {
      const bool replaced = given != nullptr && job.last >= folded.front()->sequence;
      if (job.first > window.folded_through() || (job.due && !replaced)) continue;
      if (job.draft && !replaced) AdoptDraft(*job.draft, options_, model_.counter, digest);
      draft.spent.push_back(job);
    }
  }
  // Messages that stay are absorbed too: some are masked, and any may hold a newer value or finish a todo.
  Absorb(messages, digest);
  draft.aged = Retain(options_, model_.counter, digest);
  const int framing = model_.facts->overhead().message();
  FitDigest({room - framing, options_.entities_tokens(), raw_text, window.folded_through()}, model_.counter, digest);
  if (const std::string block = DigestBlock(digest); !block.empty())
    draft.tokens = framing + model_.counter.Count(block);
  return draft;
}

SessionEdit CheckpointBuilder::Finish(Folded folded) const {
  storage::Window& window = *folded.checkpoint.mutable_window();
  EraseIf(*window.mutable_cuts(), [&](const storage::Cut& cut) {
    return cut.sequence() <= window.folded_through() && cut.sequence() != window.pinned();
  });
  const storage::Frame& frame = session_.frame();
  const auto is_carried = [&](const storage::Injection& injection) { return !IsCurrent(injection, frame, pinned_); };
  SessionEdit edit{.frame = {.causes = {v1::EPOCH_CAUSE_FOLD}, .removed_injections = FindInjections(frame, is_carried)},
                   .checkpoint = std::move(folded.checkpoint),
                   .spent_jobs = std::move(folded.spent)};
  for (const storage::Summary& summary : folded.aged)
    std::ranges::move(MemoriesOf(summary, model_.counter, session_), std::back_inserter(edit.memories));
  return edit;
}

}  // namespace contextd
