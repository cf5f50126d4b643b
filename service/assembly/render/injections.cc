#include "service/assembly/render/injections.h"

#include <algorithm>

#include "service/assembly/slots/retrieved.h"

namespace contextd {
namespace {

// Its place among the injections at one point.
auto Position(storage::InjectionKind kind) {
  static constexpr std::array kOrder = {storage::INJECTION_KIND_GUIDANCE,  storage::INJECTION_KIND_MEMORY,
                                        storage::INJECTION_KIND_DOCUMENTS, storage::INJECTION_KIND_TURN_CONTEXT,
                                        storage::INJECTION_KIND_OUTPUT,    storage::INJECTION_KIND_TASK,
                                        storage::INJECTION_KIND_RESUME};
  return std::ranges::find(kOrder, kind) - kOrder.begin();
}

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

bool IsCurrent(const storage::Injection& injection, const storage::Frame& frame, int64_t request) {
  return injection.request() == request &&
         std::ranges::none_of(frame.injections(), [&](const storage::Injection& other) {
           const bool alike =
               other.kind() == injection.kind() || (IsRetrieved(other.kind()) && IsRetrieved(injection.kind()));
           return alike && other.made_at() > injection.made_at();
         });
}

const storage::Injection* FindCurrent(storage::InjectionKind kind, const storage::Frame& frame, int64_t request) {
  for (const storage::Injection& injection : frame.injections()) {
    if (injection.kind() == kind && IsCurrent(injection, frame, request)) return &injection;
  }
  return nullptr;
}

RenderedMessage RenderInjection(const storage::Injection& injection, const storage::Frame& frame, int64_t request,
                                const ShownMemories& memories, const Model& model) {
  std::vector<MemoryPtr> recalled;
  for (const int64_t id : injection.memories()) recalled.push_back(memories.at(id));
  RenderedMessage entry = RenderedMessage::Text(
      v1::ROLE_USER, recalled.empty() ? injection.text() : MemoryBlock(std::move(recalled)), model);
  if (IsCurrent(injection, frame, request)) entry.slot = SlotOf(injection.kind());
  entry.passing = injection.request() == request && IsPassing(injection.kind());
  return entry;
}

void Inject(storage::Injection injection, int64_t request, Session& session) {
  storage::Frame& frame = *session.record.mutable_frame();
  const int64_t last = session.record.last_sequence();
  const bool before = Position(injection.kind()) < Position(storage::INJECTION_KIND_OUTPUT) && request > 0 &&
                      (request > frame.sent_through() || request == last);
  injection.set_after(before ? request - 1 : last);
  injection.set_request(request);
  injection.set_made_at(last);
  RemoveInjections(frame, [&](const auto& old) { return old.kind() == injection.kind() && old.made_at() == last; });
  *frame.add_injections() = std::move(injection);
  std::stable_sort(frame.mutable_injections()->pointer_begin(), frame.mutable_injections()->pointer_end(),
                   [](const storage::Injection* a, const storage::Injection* b) {
                     return std::tuple(a->after(), a->made_at(), Position(a->kind())) <
                            std::tuple(b->after(), b->made_at(), Position(b->kind()));
                   });
}

bool RemoveInjections(storage::Frame& frame, absl::FunctionRef<bool(const storage::Injection&)> matches) {
  // Decided first, because `matches` may look at the other injections.
  std::vector<bool> doomed;
  for (const storage::Injection& injection : frame.injections()) doomed.push_back(matches(injection));
  for (int i = frame.injections_size() - 1; i >= 0; --i) {
    if (doomed[i]) frame.mutable_injections()->DeleteSubrange(i, 1);
  }
  return std::ranges::count(doomed, true) > 0;
}

}  // namespace contextd
