#pragma once

#include <string>

#include "service/assembly/assemble.h"
#include "service/assembly/calibration.h"
#include "service/assembly/render/conversation.h"
#include "service/assembly/slots/offer.h"

// Tells the caller what an assembly did. `usage` holds the tokens in each slot.
namespace contextd {

void Warn(v1::WarningCode code, std::string message, v1::AssembleContextResponse& reply);

// The error for what is never cut exceeding max_input.
absl::Status TooLarge(const v1::Budget& usage, const v1::Budget& allowance, const Model& model);

// The slots and the totals, with a warning for each overrun.
void ReportSlots(const v1::Budget& usage, const v1::Budget& allowance, const Model& model,
                 v1::AssembleContextResponse& reply);

// A warning for each finding that the agent has not accepted.
void ReportFindings(const std::vector<v1::Finding>& findings, const Agent& agent, v1::AssembleContextResponse& reply);

// Omissions, repairs, savings and new results. Comes before the frame is closed.
void ReportConversation(const Conversation& conversation, int system_tokens, const Offer& offer, const Session& session,
                        const Agent& agent, Assembly& assembly);

// A warning for each model server that the current call did without, and for a summary that is failing.
void ReportModelServers(const Session& session, v1::AssembleContextResponse& reply);

// Corrects the figures that ReportSlots did not set.
void ReportCalibrated(const Calibration& calibration, v1::AssembleContextResponse& reply);

}  // namespace contextd
