#pragma once

#include "service/assembly/slots/offer.h"

namespace contextd {

// The checks that are cheap enough for every call: of the system prompt, the settings and the live request.
std::vector<v1::Finding> AuditCall(const Call& call, const Session& session, const std::string& prompt,
                                   const Offer& offer, const v1::Budget& allowance);

}  // namespace contextd
