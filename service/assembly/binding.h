#pragma once

#include "service/assembly/draft.h"

// Some models sign their reasoning together with all that came before it, and refuse it after any edit there. It may be
// left out from the front, but never from the middle, and never put back.
namespace contextd {

// Moves the frame's `reasoning_from` past all the reasoning that the draft must not hold.
FrameEdit BindReasoning(const Draft& draft);

}  // namespace contextd
