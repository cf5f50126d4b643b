#pragma once

#include <vector>

#include "service/assembly/draft.h"
#include "service/assembly/prompt_cache.h"
#include "service/assembly/report.h"
#include "service/formats/edit/settings.h"

namespace contextd {

// The draft's tools and system slot, then `conversation`. The blocks borrow from both.
std::vector<CacheBlock> CacheBlocks(const Draft& draft, const Conversation& conversation);

// What the draft changes in a client's body, beyond its conversation.
Amendments AmendmentsOf(const Draft& draft);

// Writes the blocks into the assembly, as a body or as typed messages. The frame must be closed.
absl::Status WriteBody(const Draft& draft, const std::vector<CacheBlock>& blocks, Assembly& assembly);

}  // namespace contextd
