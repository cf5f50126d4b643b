#pragma once

#include <string>
#include <vector>

#include "base/time_zone.h"
#include "memory/long_term/recalled.h"

namespace contextd {

std::string DateLine(const storage::Memory& memory, absl::TimeZone zone);
std::string MemoryLine(const storage::Memory& memory);

// The <memory> block: the memories in the order they were said, under their dates, with "…" for each gap.
std::string MemoryBlock(std::vector<MemoryPtr> memories, absl::TimeZone zone);

}  // namespace contextd
