#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/json.h"
#include "service/formats/model.h"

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
  // And that form is not plain text.
  bool structures_reply = false;
  // The response schema, which is billed as input.
  std::string schema;
  // The tools that the provider runs, likewise.
  std::string hosted_tools;
  // They turn thinking on, with this much of the output set aside for it.
  bool thinks = false;
  int thinking_tokens = 0;
  // What to leave for reasoning that has an effort and no budget, or that the model does unasked.
  int effort_tokens = 0;
  // The model is to go on with an assistant message that ends the request.
  bool continues_last = false;
  // 0: the model's own.
  int cache_seconds = 0;
  // The provider places one of the cache's breakpoints itself.
  bool implicit_breakpoint = false;
};

// The seconds that the `ttl` of a cache option names, or 0.
int LifetimeOf(const Json& options);

// Takes out of a body, or of its parameters, what would stream the reply or cut it short. A provider's cache depends on
// none of that.
void AskForWholeReply(v1::Format format, Json& body);

absl::StatusOr<Params> ReadParams(absl::string_view params_json, const Model& model);

// The same for those of a proxy's client, which are taken to be valid. What cannot be read is passed over.
Params ReadAnyParams(Json json, const Model& model);

}  // namespace contextd
