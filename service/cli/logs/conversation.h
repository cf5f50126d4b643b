#pragma once

#include "absl/status/statusor.h"
#include "service/cli/logs/transcript.h"

namespace contextd {

// Whether it is one whole conversation: a request body in any format, an array of messages, or a ShareGPT record.
bool IsConversation(const Json& json);

// Whether it is one message or item of a conversation, in any of those spellings.
bool IsMessageOfConversation(const Json& json);

// The format is told by the shape of the messages.
absl::StatusOr<Transcript> ReadConversation(const Json& json);

}  // namespace contextd
