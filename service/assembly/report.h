#pragma once

#include <string>
#include <vector>

#include "base/call_context.h"
#include "memory/session/pieces.h"
#include "service/assembly/draft.h"

// Tells the caller what an assembly did.
namespace contextd {

struct ResultSize {
  std::string tool;
  int stored_tokens = 0;
  int sent_tokens = 0;
};

struct Assembly {
  // Without its `request_json`.
  v1::AssembleContextResponse reply;
  // Unset for typed messages, and for a client's own body that needs no edit.
  std::optional<PiecedBody> body;
  // The results that this request is the first to send.
  std::vector<ResultSize> new_results;
  // The gate judged a new turn.
  bool gated = false;
  // Of the system prompt and the tools.
  int prefix_tokens = 0;
  // The size of its blocks of memory, each with the empty line that may follow it.
  size_t recalled_bytes = 0;
  // What full_history_tokens has gained since the last request, and whether the provider's cache still has that one.
  int64_t new_tokens = 0;
  bool warm = false;
  // What it writes to that cache is kept for an hour, at a higher price.
  bool long_cache = false;
  // The options in force.
  v1::OutputOptions output;
  // The audit's findings, with those that the agent has accepted.
  std::vector<v1::Finding> findings;
  // The provider's cache had expired.
  bool cache_expired = false;
  // The stored messages that it holds in another form, in that form, and the memories that it shows.
  std::vector<std::shared_ptr<const v1::Message>> changed;
  std::vector<MemoryPtr> memories;
};

// With its body.
v1::AssembleContextResponse ReplyOf(Assembly assembly);

// The sum of the slots that are input.
int InputTokens(const v1::Budget& usage);

// The error for what is never cut exceeding max_input.
absl::Status TooLarge(const Draft& draft);

// The slots, omissions, repairs, savings and warnings. It comes before the frame is closed.
Assembly Report(const Draft& draft);

// Corrects the figures that Report and CloseFrame left as estimates.
void ReportCalibrated(const Calibration& calibration, v1::AssembleContextResponse& reply);

// Adds a warning for each finding that the agent has not accepted.
void ReportFindings(const std::vector<v1::Finding>& findings, const Agent& agent, v1::AssembleContextResponse& reply);

// Adds a warning for each model server that the call did without, and for a summary that is failing.
void ReportModelServers(const CallContext& call, const Session& session, v1::AssembleContextResponse& reply);

v1::Warning NoSuchCollection(const std::string& name);

}  // namespace contextd
