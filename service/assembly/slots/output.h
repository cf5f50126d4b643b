#pragma once

#include <optional>
#include <string>

#include "contextd/v1/agent.pb.h"
#include "service/formats/model.h"
#include "service/formats/params.h"

namespace contextd {

class Agent;

// What one call asks of the model's reply.
struct Output {
  // Null: any text.
  Json schema;
  // Unset: the profile's.
  std::optional<int> reserve;
  // For the end of the system prompt, where it is cached.
  std::string standing;
  // For after the request.
  std::string instruction;
  std::optional<v1::SoftLimit> soft_limit;
  // The options in force.
  v1::OutputOptions options;
};

// `asked` is laid over the agent's options. `request` is the user's text, for its language.
absl::StatusOr<Output> PlanOutput(const Agent& agent, const v1::OutputOptions& asked, const Params& params,
                                  const Model& model, absl::string_view request);

// For a model that has no field for a schema.
std::string SchemaInstruction(const Json& schema, bool chinese);

}  // namespace contextd
