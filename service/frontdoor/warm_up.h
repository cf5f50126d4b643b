#pragma once

#include "service/engine/engine.h"

// Loads what is otherwise loaded by the first call that needs it.
namespace contextd {

void LoadModels(const Models& models);

// Those that the tenant's agents name. It gives up on one that takes ten minutes.
absl::Status LoadCollections(const CallContext& until, const std::string& tenant, Engine& engine);

}  // namespace contextd
