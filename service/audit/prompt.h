#pragma once

#include <string>
#include <vector>

#include "contextd/v1/assemble.pb.h"
#include "contextd/v1/audit.pb.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

v1::Finding NewFinding(v1::WarningCode code, std::string problem, int64_t tokens, std::string fix);

// What a system prompt holds that it should not. `tools` are sorted by name.
std::vector<v1::Finding> AuditPrompt(absl::string_view prompt, const std::vector<v1::Tool>& tools,
                                     const TokenCounter& counter);

}  // namespace contextd
