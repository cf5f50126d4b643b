#pragma once

#include <string>
#include <vector>

#include "base/time_zone.h"
#include "memory/long_term/recalled.h"

namespace contextd {

std::string DateLine(const storage::Memory& memory, absl::TimeZone zone);
std::string MemoryLine(const storage::Memory& memory);

// What a block says before its memories. See storage::Injection.
struct MemoryHeading {
  absl::TimeZone zone;
  int64_t today = 0;
  int chosen_from = 0;
};

// The memories in the order they were said, under their dates, with "…" for each gap.
std::string MemoryLines(std::vector<MemoryPtr> memories, absl::TimeZone zone);

std::string MemoryBlock(std::vector<MemoryPtr> memories, const MemoryHeading& heading);

}  // namespace contextd
