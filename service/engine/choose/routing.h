#pragma once

#include <vector>

#include "memory/session/session.h"
#include "service/assembly/slots/offer.h"
#include "service/engine/choose/chooser.h"

namespace contextd {

// The member of a find_tools result that lists names. Those tools are then offered, for the rest of the turn at least.
inline constexpr absl::string_view kFoundToolsKey = "now_available";

// Picks among the tools that `builder` allows.
Route FindRoute(const Chooser& chooser, const Session& session, const OfferBuilder& builder);

}  // namespace contextd
