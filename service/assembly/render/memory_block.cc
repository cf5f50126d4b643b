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
  if (!IsTurn(before) || !IsTurn(memory)) return false;
  // An outcome's call lies between it and the request.
  const int64_t first = memory.call() > 0 ? memory.call() : memory.sequence();
  return memory.source() != before.source() || first > before.sequence() + 1 ||
         OrderOf(memory).second != OrderOf(before).second + 1;
}

}  // namespace

std::string DateLine(const storage::Memory& memory, absl::TimeZone zone) {
  return DateLine(absl::FromUnixMicros(memory.time()), zone);
}

std::string MemoryLine(const storage::Memory& memory) {
  return absl::StrCat(memory.speaker(), ": ", Fenced(memory.text()));
}

std::string MemoryLines(std::vector<MemoryPtr> memories, absl::TimeZone zone) {
  std::ranges::sort(memories, {}, [](const MemoryPtr& memory) { return OrderOf(*memory); });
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
  return absl::StrJoin(lines, "\n");
}

std::string MemoryBlock(std::vector<MemoryPtr> memories, const MemoryHeading& heading) {
  std::vector<std::string> parts;
  if (heading.today != 0)
    parts.push_back(absl::FormatTime("Today is %A %Y-%m-%d.", absl::FromUnixSeconds(heading.today), heading.zone));
  if (heading.chosen_from > 0) parts.push_back(absl::StrCat("A selection from ", heading.chosen_from, " lines."));
  if (!memories.empty()) parts.push_back(MemoryLines(std::move(memories), heading.zone));
  return Block(Label::kMemory, absl::StrJoin(parts, "\n"));
}

}  // namespace contextd
