#include "service/engine/choose/shown.h"

#include "service/assembly/render/units.h"

namespace contextd {

absl::flat_hash_set<int64_t> IdsOnShow(const Session& session) {
  absl::flat_hash_set<int64_t> ids;
  for (const storage::Injection& injection : session.frame().injections())
    ids.insert(injection.memories().begin(), injection.memories().end());
  return ids;
}

MemoryFilter NotInWindow(const Session& session, const Agent& agent) {
  // Of a pasted document the window shows only some passages.
  absl::flat_hash_set<int64_t> pasted;
  for (const WindowMessage& item : session.history.window) {
    if (agent.input().IsPaste(*item.entry) && &item != LiveMessage(session.history.window))
      pasted.insert(item.sequence());
  }
  return [&session, pasted = std::move(pasted)](const storage::Memory& memory) {
    const bool own = session.Has(memory.source(), memory.sequence());
    const bool raw =
        own && !pasted.contains(memory.sequence()) && IsRaw(memory.sequence(), session.history.checkpoint->window());
    // The record has the session's own.
    const bool unwanted =
        memory.kind() == storage::MEMORY_KIND_OUTCOME && (own || session.frame().setting().drops_outcomes());
    return !raw && !unwanted && !session.HasRetracted(memory.source(), memory.sequence());
  };
}

MemoryFilter NotYetShown(const Session& session, const Agent& agent) {
  return [on_show = IdsOnShow(session), accepts = NotInWindow(session, agent)](const storage::Memory& memory) {
    return !on_show.contains(memory.id()) && accepts(memory);
  };
}

absl::StatusOr<ShownMemories> ReadShownMemories(Transaction& txn, LongTerm& long_term, const Session& session,
                                                absl::Time now) {
  const absl::flat_hash_set<int64_t> ids = IdsOnShow(session);
  ASSIGN_OR_RETURN(
      const std::vector<MemoryPtr> current,
      long_term.ReadCurrent(txn, {session.key, session.record.memory_namespace()}, {ids.begin(), ids.end()}, now));
  ShownMemories shown;
  for (const MemoryPtr& memory : current) shown[memory->id()] = memory;
  return shown;
}

}  // namespace contextd
