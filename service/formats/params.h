#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "retrieval/text/json.h"

namespace contextd {

// A caller's provider parameters, and what they mean for the assembly.
struct Params {
  // The members to add to the body.
  Json json = Json::Object();
  // 0: none was given.
  int output_limit = 0;
  // The tools that tool_choice names.
  std::vector<std::string> forced_tools;
  // tool_choice cannot be met without some tool.
  bool needs_a_tool = false;
  // They say what form the reply takes.
  bool shapes_reply = false;
  // The response schema, which is billed as input.
  std::string schema;
};

absl::StatusOr<Params> ReadParams(absl::string_view params_json, absl::string_view model);

}  // namespace contextd
