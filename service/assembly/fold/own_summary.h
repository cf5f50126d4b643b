#pragma once

#include "contextd/v1/session.pb.h"
#include "service/assembly/draft.h"
#include "service/formats/format.h"

// The agent's own model writes the next fold's summary, from the prefix that its provider has just cached.

namespace contextd {

// Notes that this request brings a SummaryRequest, if the agent wants them and one is due.
FrameEdit AskForOwnSummary(double fullness, const Draft& draft);

// Adds that to the reply. `prompt` is what the request itself was written from.
using PromptWriter = absl::FunctionRef<absl::StatusOr<std::optional<PiecedBody>>(const Prompt&)>;
absl::Status WriteSummaryRequest(const Draft& draft, Prompt prompt, PromptWriter write,
                                 v1::AssembleContextResponse& reply);

// Keeps the model's reply for the next fold. An error says why it is dropped.
absl::StatusOr<FrameEdit> TakeOwnSummary(const v1::PutSummaryRequest& request, const Session& session);

}  // namespace contextd
