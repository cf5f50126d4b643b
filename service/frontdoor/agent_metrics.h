#pragma once

#include <prometheus/registry.h>

#include "service/engine/observer.h"

namespace contextd {

// Counts what the engine does for each agent in `registry`, which must outlive the observer and its copies.
Observer ObserveAgents(prometheus::Registry& registry);

}  // namespace contextd
