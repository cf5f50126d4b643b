#pragma once

#include "service/assembly/render/conversation.h"

// Keeps a frame's injections in step with the turn that is being answered.
namespace contextd {

// Takes memories that have been deleted out of the frame.
void DropDeletedMemories(const ShownMemories& memories, Session& session);

// On a new turn, sends the one before it again without its retrieved blocks and task, if they are larger than what
// would have to be cached again. Returns whether it did.
bool RetireLastTurn(const ShownMemories& memories, const Agent& agent, const Model& model, Session& session);

// Injects the turn's context, the `output` instruction and the task if they are new, and a prompt to go on if the model
// spoke last.
void InjectInstructions(const v1::AssembleContextRequest& request, const std::string& output, Session& session);

// The live request, or the task where there is none. Of a long one, its two ends.
std::string LiveText(const v1::AssembleContextRequest& request, const Session& session);

// What to search for: that text. A follow-up takes the turn before it and the
// current goal as its context.
Question QuestionOf(const v1::AssembleContextRequest& request, const Session& session);

// What tools and rules are picked for: each of the live turn's requests or, when that is only "go ahead", the reply
// that it answers. Never empty.
std::vector<Question> SubjectsOf(const v1::AssembleContextRequest& request, const Agent& agent, const Session& session);

}  // namespace contextd
