#pragma once

#include <vector>

#include "service/assembly/draft.h"
#include "service/assembly/prompt_cache.h"

namespace contextd {

// The draft's tools and system slot, then `conversation`. The blocks borrow from both.
std::vector<CacheBlock> CacheBlocks(const Draft& draft, const Conversation& conversation);

// Writes the blocks into the reply, as a body or as typed messages. The frame must be closed.
absl::Status WriteBody(const Draft& draft, const std::vector<CacheBlock>& blocks, v1::AssembleContextResponse& reply);

}  // namespace contextd
