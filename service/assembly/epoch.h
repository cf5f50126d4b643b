#pragma once

#include "service/assembly/draft.h"
#include "service/assembly/prompt_cache.h"

namespace contextd {

// Records the draft's setting and tools, and notes each difference from the last request's as a cause of an epoch.
FrameEdit AdoptSetting(const Draft& draft);

// Records what is sent, and starts an epoch if there is a cause or the request does not extend the last one. Sets the
// reply's epoch, causes and expected cached tokens. `estimate` is the request's tokens before calibration.
FrameEdit CloseFrame(const Draft& draft, const std::vector<CacheBlock>& blocks, int estimate,
                     v1::AssembleContextResponse& reply);

}  // namespace contextd
