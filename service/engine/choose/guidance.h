#pragma once

#include <vector>

#include "memory/session/session.h"
#include "service/engine/choose/chooser.h"

namespace contextd {

// The positions of the agent's rules, then of its examples, that bear on the live turn. Each kind is best first.
std::vector<size_t> FindGuidance(const Chooser& chooser, const Session& session);

}  // namespace contextd
