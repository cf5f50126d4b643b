#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "memory/session/pieces.h"
#include "service/formats/edit/client_request.h"
#include "service/formats/edit/settings.h"
#include "service/formats/format.h"

namespace contextd {

// How one of a prompt's messages is made.
struct Treatment {
  // The client's copy, which is sent. Without one, the message is written.
  const ClientMessage* copy = nullptr;
  // The copy is given the message's text and arguments.
  bool changed = false;
  bool without_reasoning = false;
};

// The client's body with the edits that make it `prompt`, or nothing if none is due. `treatments` has one for each of
// the prompt's messages. The prompt's own system message stands for the client's, and is not written.
absl::StatusOr<std::optional<PiecedBody>> EditRequest(const ClientRequest& client, const Prompt& prompt,
                                                      absl::Span<const Treatment> treatments,
                                                      const Amendments& amendments, const Model& model,
                                                      const Params& params);

// The client's body without the reasoning in so many of its first items, or nothing if they have none.
std::optional<PiecedBody> WithoutReasoning(const ClientRequest& client, size_t items);

}  // namespace contextd
