#include "service/assembly/render/memory_block.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

// Without a mark, a question could read as answered by the reply to another.
bool HasGap(const storage::Memory& before, const storage::Memory& memory) {
  if (before.kind() != storage::MEMORY_KIND_TURN || memory.kind() != storage::MEMORY_KIND_TURN) return false;
  return memory.source() != before.source() || memory.sequence() > before.sequence() + 1 ||
         memory.id() != before.id() + 1;
}

}  // namespace

std::string DateLine(const storage::Memory& memory, absl::TimeZone zone) {
  return DateLine(absl::FromUnixMicros(memory.time()), zone);
}

std::string MemoryLine(const storage::Memory& memory) {
  return absl::StrCat(memory.speaker(), ": ", Fenced(memory.text()));
}

std::string MemoryBlock(std::vector<MemoryPtr> memories, absl::TimeZone zone) {
  std::ranges::sort(memories, {}, [](const MemoryPtr& memory) { return std::pair(memory->time(), memory->id()); });
  std::vector<std::string> lines;
  std::string date;
  const storage::Memory* before = &storage::Memory::default_instance();
  for (const MemoryPtr& memory : memories) {
    if (std::string next = DateLine(*memory, zone); next != date) {
      lines.push_back(date = std::move(next));
    } else if (HasGap(*before, *memory)) {
      lines.emplace_back("…");
    }
    lines.push_back(MemoryLine(*memory));
    before = memory.get();
  }
  return Block(Label::kMemory, absl::StrJoin(lines, "\n"));
}

}  // namespace contextd
