#include "service/assembly/render/injections.h"

#include <algorithm>

#include "base/time_zone.h"
#include "service/assembly/render/memory_block.h"
#include "service/assembly/render/units.h"

namespace contextd {
namespace {

v1::Slot SlotOf(storage::InjectionKind kind) {
  if (kind == storage::INJECTION_KIND_GUIDANCE) return v1::SLOT_GUIDANCE;
  return IsRetrieved(kind) || kind == storage::INJECTION_KIND_PAGE ? v1::SLOT_RETRIEVED : v1::SLOT_TASK;
}

}  // namespace

bool IsRetrieved(storage::InjectionKind kind) {
  return kind == storage::INJECTION_KIND_MEMORY || kind == storage::INJECTION_KIND_DOCUMENTS;
}

bool IsPassing(storage::InjectionKind kind) {
  return kind != storage::INJECTION_KIND_TURN_CONTEXT && kind != storage::INJECTION_KIND_RESUME &&
         kind != storage::INJECTION_KIND_PAGE;
}

bool IsCurrent(const storage::Injection& injection, const storage::Frame& frame, int64_t live_sequence) {
  if (injection.kind() == storage::INJECTION_KIND_PAGE) return true;
  return injection.request() == live_sequence &&
         std::ranges::none_of(frame.injections(), [&](const storage::Injection& other) {
           const bool alike =
               other.kind() == injection.kind() || (IsRetrieved(other.kind()) && IsRetrieved(injection.kind()));
           return alike && other.made_at() > injection.made_at();
         });
}

const storage::Injection* FindCurrent(storage::InjectionKind kind, const storage::Frame& frame, int64_t live_sequence) {
  for (const storage::Injection& injection : frame.injections()) {
    if (injection.kind() == kind && IsCurrent(injection, frame, live_sequence)) return &injection;
  }
  return nullptr;
}

RenderedMessage RenderInjection(const storage::Injection& injection, const storage::Frame& frame, int64_t live_sequence,
                                const ShownMemories& memories, const Model& model) {
  std::vector<MemoryPtr> recalled;
  for (const int64_t id : injection.memories()) recalled.push_back(memories.at(id));
  std::string text = recalled.empty() ? injection.text()
                                      : MemoryBlock(std::move(recalled), {ZoneNamed(injection.time_zone()),
                                                                          injection.today(), injection.chosen_from()});
  // Whatever words were stored, these must not read as the user's consent.
  if (injection.kind() == storage::INJECTION_KIND_RESUME) text = kNoReply;
  RenderedMessage rendered = RenderedMessage::Text(v1::ROLE_USER, std::move(text), model);
  if (IsCurrent(injection, frame, live_sequence)) rendered.slot = SlotOf(injection.kind());
  rendered.passing = injection.request() == live_sequence && IsPassing(injection.kind());
  return rendered;
}

void Inject(storage::Injection injection, const Session& session, FrameEdit& edit) {
  const int64_t live = LiveSequence(session);
  const int64_t last = session.record.last_sequence();
  const bool before = InjectionOrder(injection.kind()) < InjectionOrder(storage::INJECTION_KIND_OUTPUT) && live > 0 &&
                      (live > session.frame().sent_through() || live == last);
  const bool ahead_of_reply = EndsUnfinished(session) && injection.kind() != storage::INJECTION_KIND_RESUME;
  injection.set_after(before ? live - 1 : ahead_of_reply ? session.record.last_speech() - 1 : last);
  injection.set_request(live);
  injection.set_made_at(last);
  edit.added_injections.push_back(std::move(injection));
}

void InjectMemories(storage::InjectionKind kind, const std::vector<MemoryPtr>& memories, const MemoryHeading& heading,
                    const Session& session, ShownMemories& shown, FrameEdit& edit) {
  if (memories.empty()) return;
  storage::Injection injection;
  injection.set_kind(kind);
  injection.set_time_zone(session.record.time_zone());
  injection.set_today(heading.today);
  injection.set_chosen_from(heading.chosen_from);
  // A frame holds one injection of a kind for each message, so this takes in the lines of an earlier try.
  for (const storage::Injection& old : session.frame().injections()) {
    if (old.kind() != storage::INJECTION_KIND_PAGE || kind != old.kind() ||
        old.made_at() != session.record.last_sequence())
      continue;
    injection = old;
  }
  for (const MemoryPtr& memory : memories) {
    injection.add_memories(memory->id());
    shown[memory->id()] = memory;
  }
  Inject(std::move(injection), session, edit);
}

MemoryHeading HeadingFor(const Session& session) {
  MemoryHeading heading{ZoneNamed(session.record.time_zone())};
  const WindowMessage* live = LiveMessage(session.history.window);
  const int64_t now = live != nullptr ? live->message().time().seconds()
                                      : absl::ToUnixSeconds(absl::FromUnixMicros(session.record.updated()));
  const auto day_of = [&](int64_t seconds) { return absl::ToCivilDay(absl::FromUnixSeconds(seconds), heading.zone); };
  const auto says_it = [&](const storage::Injection& old) {
    return old.today() != 0 && day_of(old.today()) == day_of(now) && (!old.memories().empty() || !old.text().empty());
  };
  heading.today = std::ranges::any_of(session.frame().injections(), says_it) ? 0 : now;
  return heading;
}

}  // namespace contextd
