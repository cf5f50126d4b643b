#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "service/formats/format.h"

namespace contextd {

// What an agent that the caller has named asks of a client's body, beyond its conversation.
struct Amendments {
  bool any() const { return !before.empty() || !after.empty() || tools || reply; }

  // These go around the client's system prompt.
  std::string before;
  std::string after;
  // The prompt's tools are not the client's: some are left out or deferred, or built-in ones are added.
  bool tools = false;
  // The prompt's output limit and schema are added, where the client has none.
  bool reply = false;
  // The reply is not to be streamed or cut short.
  bool whole_reply = false;
};

// Makes those changes, and gives the system prompt `marker` unless that is null. False if `body` is the same.
absl::StatusOr<bool> Amend(const Amendments& amendments, const Prompt& prompt, const Json* marker, const Model& model,
                           const Params& params, Json& body);

}  // namespace contextd
