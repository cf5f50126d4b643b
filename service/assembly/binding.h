#pragma once

#include "service/assembly/epoch.h"

// Some models sign their reasoning together with all that came before it, and refuse it after any edit there. It may be
// left out from the front, but never from the middle, and never put back.
namespace contextd {

// Moves the frame's `reasoning_from` past all that `blocks` must not hold. Returns whether they hold any of it, and so
// must be rendered again. `withheld` is the conversation's.
bool BindReasoning(const std::vector<CacheBlock>& blocks, const std::vector<int64_t>& withheld, const Model& model,
                   storage::Frame& frame);

}  // namespace contextd
