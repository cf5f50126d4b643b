#include "base/fingerprint.h"
#include "memory/long_term/memory_index.h"
#include "memory/session/session.h"

// The parts of a MemoryIndex that walk through its memories without ranking them.
namespace contextd {

MemoryPtr MemoryIndex::Find(int64_t id) const {
  const auto found = memories_.find(id);
  return found != memories_.end() ? found->second : nullptr;
}

std::vector<MemoryPtr> MemoryIndex::All() const {
  std::vector<MemoryPtr> all;
  for (const auto& [position, memory] : order_) all.push_back(memory);
  return all;
}

MemoryPtr MemoryIndex::Before(const storage::Memory& memory) const {
  const Position position = PositionOf(memory);
  auto before = order_.lower_bound(position);
  if (before == order_.begin()) return nullptr;
  --before;
  return before->first.thread == position.thread ? before->second : nullptr;
}

MemoryPtr MemoryIndex::After(const storage::Memory& memory) const {
  const Position position = PositionOf(memory);
  const auto after = order_.upper_bound(position);
  return after != order_.end() && after->first.thread == position.thread ? after->second : nullptr;
}

MemoryPtr MemoryIndex::OffTheRecordAbove(const storage::Memory& memory) const {
  const auto stem = off_the_record_.find(StemOf(memory.source()));
  const bool below = stem != off_the_record_.end() && stem->second->sequence() < memory.sequence() && IsTurn(memory);
  return below && !Before(memory) ? stem->second : nullptr;
}

std::vector<MemoryPtr> MemoryIndex::PiecesOf(const storage::Memory& memory, size_t most) const {
  const Position first{PositionOf(memory).thread, memory.sequence()};
  std::vector<MemoryPtr> pieces;
  for (auto piece = order_.lower_bound(first);
       piece != order_.end() && pieces.size() < most && piece->first.thread == first.thread &&
       piece->first.sequence == first.sequence;
       ++piece)
    pieces.push_back(piece->second);
  return pieces;
}

std::vector<MemoryPtr> MemoryIndex::Holders(Term term, size_t most) const {
  std::vector<MemoryPtr> holders;
  for (const int64_t id : index_.keywords.Holders(term, most)) holders.push_back(memories_.at(id));
  return holders;
}

std::vector<MemoryPtr> MemoryIndex::WithheldIn(const std::string& session) const {
  const uint64_t thread = Fingerprint(session);
  std::vector<MemoryPtr> found;
  for (auto each = withheld_.lower_bound({thread}); each != withheld_.end() && each->first.thread == thread; ++each)
    found.push_back(each->second);
  return found;
}

std::vector<MemoryPtr> MemoryIndex::Unsettled() const {
  std::vector<MemoryPtr> found;
  for (const int64_t id : unsettled_) found.push_back(memories_.at(id));
  return found;
}

std::optional<Forgetting> MemoryIndex::RequestIn(const storage::Memory& memory) const {
  if (!IsPersons(memory) || memory.settled()) return std::nullopt;
  const MemoryPtr before = Before(memory);
  const MemoryPtr reply = After(memory);
  // The middle of a long message is most likely pasted.
  if (before && reply && before->sequence() == memory.sequence() && reply->sequence() == memory.sequence())
    return std::nullopt;
  return ReadForgetting(memory.text(), reply && !IsPersons(*reply) ? reply->text() : "");
}

void MemoryIndex::MarkSettled(absl::Span<const MemoryPtr> memories) {
  for (const MemoryPtr& memory : memories) {
    if (Find(memory->id()) == memory) unsettled_.erase(memory->id());
  }
}

}  // namespace contextd
