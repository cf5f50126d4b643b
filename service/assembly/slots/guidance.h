#pragma once

#include <vector>

#include "service/assembly/draft.h"

// Fills the guidance slot.
namespace contextd {

// Takes out the rules and examples that were chosen for another agent or budget, or that no longer fit.
FrameEdit DropOutdatedGuidance(const Draft& draft);

// Whether the live turn has none yet for the request's stage.
bool NeedsGuidance(const Draft& draft);

// Injects as many of the relevant rules as fit, then one or two examples. `relevant` holds their positions, best first.
FrameEdit PlaceGuidance(const std::vector<size_t>& relevant, const Draft& draft);

}  // namespace contextd
