#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/json.h"
#include "contextd/v1/assemble.pb.h"
#include "service/formats/model.h"

namespace contextd {

// Reads a tool array in the spelling of OpenAI (chat or Responses), Anthropic, Gemini or MCP.
absl::StatusOr<std::vector<v1::Tool>> ReadTools(absl::string_view tools_json);

// The name in a function's definition, as any provider spells that.
inline std::string NameOfTool(const Json& tool) { return tool["name"].text + tool["function"]["name"].text; }

// Whether the caller's definition leaves the tool to the provider's search. Then it takes no room until it is found.
bool IsDeferred(const v1::Tool& tool, const Model& model);

}  // namespace contextd
