#pragma once

#include "service/agent/catalog.h"
#include "service/assembly/report.h"
#include "service/engine/dispatch.h"

// Records calls as they are made.
namespace contextd {

// Adds the assembly to the session's changes as its next call, and gives the reply its number. It comes after BookCall.
absl::Status KeepCall(const Dispatch& dispatch, const Catalog& catalog, Assembly& assembly, Session& session);

// Gives the usage to the session's last call, if that is the request which the frame describes.
void KeepUsage(const v1::Usage& usage, Session& session);

}  // namespace contextd
