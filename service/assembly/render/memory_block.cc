#include "service/assembly/render/memory_block.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "retrieval/text/blocks.h"

namespace contextd {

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
  for (const MemoryPtr& memory : memories) {
    if (std::string next = DateLine(*memory, zone); next != date) lines.push_back(date = std::move(next));
    lines.push_back(MemoryLine(*memory));
  }
  return Block(Label::kMemory, absl::StrJoin(lines, "\n"));
}

}  // namespace contextd
