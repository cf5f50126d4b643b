#pragma once

#include "service/assembly/draft.h"

namespace contextd {

// The checks that are cheap enough for every call: those of the system prompt, the settings and the live message.
std::vector<v1::Finding> AuditCall(const Draft& draft, bool has_reranker);

}  // namespace contextd
