#include "service/assembly/render/injections.h"

#include <algorithm>

#include "base/time_zone.h"
#include "service/assembly/render/memory_block.h"
#include "service/assembly/render/units.h"

namespace contextd {
namespace {

v1::Slot SlotOf(storage::InjectionKind kind) {
  if (kind == storage::INJECTION_KIND_GUIDANCE) return v1::SLOT_GUIDANCE;
  return IsRetrieved(kind) ? v1::SLOT_RETRIEVED : v1::SLOT_TASK;
}

}  // namespace

bool IsRetrieved(storage::InjectionKind kind) {
  return kind == storage::INJECTION_KIND_MEMORY || kind == storage::INJECTION_KIND_DOCUMENTS;
}

bool IsPassing(storage::InjectionKind kind) {
  return kind != storage::INJECTION_KIND_TURN_CONTEXT && kind != storage::INJECTION_KIND_RESUME;
}

bool IsCurrent(const storage::Injection& injection, const storage::Frame& frame, int64_t live_sequence) {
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
  std::string text =
      recalled.empty() ? injection.text() : MemoryBlock(std::move(recalled), ZoneNamed(injection.time_zone()));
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

FrameEdit InjectMemories(const std::vector<MemoryPtr>& memories, const Session& session, ShownMemories& shown) {
  storage::Injection injection;
  injection.set_kind(storage::INJECTION_KIND_MEMORY);
  injection.set_time_zone(session.record.time_zone());
  for (const MemoryPtr& memory : memories) {
    injection.add_memories(memory->id());
    shown[memory->id()] = memory;
  }
  FrameEdit edit;
  if (!memories.empty()) Inject(std::move(injection), session, edit);
  return edit;
}

}  // namespace contextd
