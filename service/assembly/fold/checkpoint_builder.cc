#include "service/assembly/fold/checkpoint_builder.h"

#include "base/erase_if.h"
#include "memory/session/remember.h"
#include "memory/session/turn.h"
#include "memory/summary/retention.h"
#include "memory/summary/written.h"
#include "service/assembly/fold/payoff.h"
#include "service/assembly/render/conversation.h"
#include "service/formats/tokens.h"

namespace contextd {
namespace {

// Its text was counted when it was stored, which serves for any model of that vocabulary. A scale rounds each of
// several texts by itself.
int BilledTokens(const storage::LogEntry& entry, const Model& model) {
  const v1::Message& message = entry.message();
  const bool rounds_apart = model.estimated && message.parts_size() + (2 * message.tool_calls_size()) > 1;
  if (rounds_apart || model.facts->tokenizer() != kLoggedVocabulary) return MessageTokens(message, model);
  return model.counter.Scaled(entry.tokens() - LoggedFraming(message)) + TokensBesideText(message, model);
}

}  // namespace

CheckpointBuilder::CheckpointBuilder(const Session& session, int64_t pinned, const FoldSetting& setting)
    : session_(session),
      setting_(setting),
      pinned_(pinned),
      recorder_(*session.history.checkpoint, EntriesOf(session.history.window),
                session.frame().setting().declared_tools(), setting.model.counter, setting.meanings),
      standing_(session, setting.model, setting.standing_room, setting.most, setting.first),
      units_(SplitUnits(session.history.window)) {
  const bool in_place = session.frame().setting().in_place();
  const auto is_new = [](Unit unit) {
    return unit.front().message().role() != v1::ROLE_ASSISTANT && !unit.front().entry->has_call();
  };
  while (in_place && !units_.empty() && is_new(units_.back())) units_.pop_back();
  std::erase_if(units_, [&](Unit unit) {
    return unit.front().sequence() == pinned_ || standing_.documents().contains(unit.front().sequence()) ||
           unit.back().sequence() <= standing_.opening() ||
           (in_place && unit.front().message().role() == v1::ROLE_SYSTEM) ||
           std::ranges::binary_search(session.history.checkpoint->window().standing(), unit.front().sequence());
  });
}

CheckpointBuilder::Folded CheckpointBuilder::Begin(size_t count, const v1::Summary* given) const {
  Folded folded{.checkpoint = *session_.history.checkpoint};
  storage::Window& window = *folded.checkpoint.mutable_window();
  storage::Digest& digest = *folded.checkpoint.mutable_digest();
  digest.mutable_record()->set_time_zone(session_.record.time_zone());
  digest.mutable_record()->set_names_originals(session_.frame().setting().names_originals());
  if (standing_.lacks_documents()) digest.mutable_record()->set_lacks_given(true);
  digest.clear_excerpts();
  window.clear_kept_tokens();
  const int64_t first = window.folded_through() + 1;
  if (count > 0) {
    window.set_folded_through(std::max(window.folded_through(), units_[count - 1].back().sequence()));
    window.set_pinned(pinned_ <= window.folded_through() ? pinned_ : 0);
  }
  window.set_in_place(session_.frame().setting().in_place());
  window.clear_standing();
  for (const WindowMessage& item : session_.history.window) {
    if (item.sequence() != window.pinned() && standing_.Stays(item.sequence(), window.folded_through()))
      window.add_standing(item.sequence());
  }
  for (const Job& job : session_.summary_jobs) {
    const bool replaced = given != nullptr && job.last >= first;
    if (job.first > window.folded_through() || (job.due && !replaced)) continue;
    if (job.draft && !replaced) AdoptSummary(*job.draft, digest);
    folded.spent.push_back(job);
  }
  if (given != nullptr) {
    const auto is_private = [](const WindowMessage& item) { return item.entry->do_not_remember(); };
    storage::Summary summary = CallersSummary(*given);
    SetCoverage({std::min(first, window.folded_through()), window.folded_through(),
                 std::ranges::any_of(session_.history.window, is_private)},
                summary);
    AdoptSummary(std::move(summary), digest);
  } else if (const storage::OwnSummary& own = session_.frame().own_summary(); own.has_summary()) {
    AdoptSummary(own.summary(), digest);
  }
  folded.aged = EndSegment(window.folded_through(), setting_.options, digest);
  return folded;
}

int CheckpointBuilder::Write(RecordRoom room, storage::Checkpoint& checkpoint) const {
  const int framing = setting_.model.facts->overhead().message();
  room.tokens -= framing;
  room.whole = Allowed();
  const int tokens = recorder_.Write(room, setting_.options, checkpoint);
  return tokens == 0 ? 0 : framing + tokens;
}

Allowances CheckpointBuilder::Allowed() const {
  // Shares of a fixed slot. In a small one, single sentences say more than a few whole paragraphs.
  constexpr double kLongTexts = 0.12;
  constexpr double kConcluded = 0.15;
  constexpr int kSmallSlot = 8000;
  // Of what the window leaves for history.
  constexpr double kSaid = 0.3;
  if (session_.frame().setting().keeps_given()) {
    return {.all_given = true,
            .concluded = ConcludedAllowance(session_, setting_.options, setting_.model),
            .most = static_cast<int>(std::min(setting_.limit, setting_.most - standing_.tokens()) * kSaid)};
  }
  return {.long_texts = static_cast<int>(setting_.slot * kLongTexts),
          .concluded = setting_.slot < kSmallSlot ? 0 : static_cast<int>(setting_.slot * kConcluded)};
}

int CheckpointBuilder::WholeTokens() const {
  std::vector<int64_t> sent = {pinned_};
  for (const auto& [sequence, cut] : standing_.documents()) sent.push_back(sequence);
  std::ranges::sort(sent);
  return recorder_.WholeTokens(Allowed(), sent);
}

int CheckpointBuilder::Measure(size_t count, const RecordRoom& room) const {
  Folded folded = Begin(count, nullptr);
  return Write(room, folded.checkpoint);
}

CheckpointBuilder::Folded CheckpointBuilder::Build(size_t count, int room, const v1::Summary* given) const {
  Folded folded = Begin(count, given);
  folded.tokens = Write({.tokens = room, .slot = std::max(setting_.slot, 1)}, folded.checkpoint);
  return folded;
}

SessionEdit CheckpointBuilder::Finish(Folded folded) const {
  storage::Window& window = *folded.checkpoint.mutable_window();
  EraseIf(*window.mutable_cuts(), [&](const storage::Cut& cut) { return !IsRaw(cut.sequence(), window); });
  for (const WindowMessage& item : session_.history.window) {
    if (IsRaw(item.sequence(), window)) continue;
    window.set_folded_surplus(window.folded_surplus() + BilledTokens(*item.entry, setting_.model) -
                              item.entry->tokens());
  }
  const storage::Frame& frame = session_.frame();
  const auto is_carried = [&](const storage::Injection& injection) { return !IsCurrent(injection, frame, pinned_); };
  return SessionEdit{.frame = {.causes = {v1::EPOCH_CAUSE_FOLD},
                               .removed_injections = FindInjections(frame, is_carried),
                               .drops_own_summary = true,
                               .rent = 0},
                     .checkpoint = std::move(folded.checkpoint),
                     .memories = MemoriesOf(folded.aged, setting_.model.counter, session_),
                     .spent_jobs = std::move(folded.spent)};
}

}  // namespace contextd
