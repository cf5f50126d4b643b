#pragma once

#include "service/assembly/report.h"
#include "service/engine/choose/recall.h"

namespace contextd {

// Builds the request for one model call, and records its decisions in `session` for the caller to commit. `memories`
// are those that the frame names and that still exist. With a null `retriever`, the long-term tier is not searched.
absl::StatusOr<Assembly> AssembleRequest(const Chooser& chooser, Retriever* retriever, ShownMemories memories,
                                         Session& session);

}  // namespace contextd
