#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "contextd/v1/assemble.pb.h"
#include "contextd/v1/session.pb.h"
#include "retrieval/text/json.h"
#include "service/formats/model.h"

// OpenAI's Chat Completions format.
namespace contextd {

// UNIMPLEMENTED for a format that is not served, INVALID_ARGUMENT for a number that is not a format.
absl::Status CheckFormat(v1::Format format, absl::string_view field);

// Reads a message as the SDKs dump it: null and unknown fields are ignored. An error starts with the path inside the
// message, such as ".content[1].text: ".
absl::StatusOr<v1::Message> ReadChatMessage(const Json& json);

Json WriteChatMessage(const v1::Message& message);

absl::StatusOr<v1::Usage> ReadChatUsage(const Json& json);

struct Prompt {
  // Already in a shape that providers accept.
  std::vector<const v1::Message*> messages;
  std::vector<const v1::Tool*> tools;
  int output_tokens = 0;
  // What the reply must follow, or a null value.
  Json schema;
};

// `params` is an object whose members are added to the body.
std::string WriteChatRequest(const Prompt& prompt, const Model& model, const Json& params);

}  // namespace contextd
