#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "contextd/v1/assemble.pb.h"

namespace contextd {

// Reads a tool array in the spelling of OpenAI (chat or Responses), Anthropic, Gemini or MCP.
absl::StatusOr<std::vector<v1::Tool>> ReadTools(absl::string_view tools_json);

// Whether every provider accepts `text` as a name or a call id of at most `longest` bytes.
bool IsPortable(absl::string_view text, size_t longest);

inline constexpr size_t kLongestName = 64;
inline constexpr size_t kLongestCallId = 40;

}  // namespace contextd
