#pragma once

#include <string>
#include <vector>

#include "memory/session/session.h"
#include "retrieval/index/keywords.h"
#include "service/agent/agent.h"

// What the live turn asks, in the forms that searches take.
namespace contextd {

// The text of the live message, or the task where there is none. A long one gives only its two ends.
std::string LiveText(const v1::AssembleContextRequest& request, const Session& session);

// What to search for. A follow-up takes the turn before it and the current goal as its context.
Question QuestionOf(const v1::AssembleContextRequest& request, const Session& session);

// What tools and rules are picked for: each thing that the live message asks or, when that is only "go ahead", the
// reply that it answers. Never empty.
std::vector<Question> SubjectsOf(const v1::AssembleContextRequest& request, const Agent& agent, const Session& session);

}  // namespace contextd
