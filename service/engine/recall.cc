#include "service/engine/recall.h"

#include "memory/store/memories.h"
#include "retrieval/gate.h"

namespace contextd {

absl::StatusOr<Recall> RecallFor(const std::string& query, v1::RecallMode mode, const Session& session,
                                 LongTerm& long_term) {
  if (const std::optional<v1::GateDecision> closed = CloseWithoutSearch(query, mode)) return Recall{*closed};
  const storage::Window& window = session.history.checkpoint->window();
  const MemoryQuery search{
      .text = query, .accepts = [&](const storage::Memory& memory) {
        return memory.source() != session.key.session ||
               (memory.sequence() <= window.folded_through() && memory.sequence() != window.pinned());
      }};
  ASSIGN_OR_RETURN(std::vector<Recalled> found,
                   long_term.Search({session.key, session.record.memory_namespace()}, search));
  const v1::GateDecision gate = JudgeEvidence(query, mode, {found.begin(), found.end()});
  if (!IsOpen(gate)) return Recall{gate};
  return Recall{gate, std::move(found)};
}

absl::StatusOr<ShownMemories> ReadShownMemories(Transaction& txn, const Session& session) {
  ShownMemories shown;
  for (const storage::Injection& injection : session.record.frame().injections()) {
    for (const int64_t id : injection.memories()) {
      ASSIGN_OR_RETURN(std::optional<storage::Memory> memory, ReadMemory(txn, session.key, id));
      if (memory) shown[id] = std::make_shared<storage::Memory>(*std::move(memory));
    }
  }
  return shown;
}

}  // namespace contextd
