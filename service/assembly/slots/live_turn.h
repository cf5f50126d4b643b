#pragma once

#include "service/assembly/draft.h"

// Keeps a frame's injections in step with the turn that is being answered.
namespace contextd {

// Takes memories that have been deleted out of the frame.
FrameEdit DropDeletedMemories(const Draft& draft);

// A document that the window cut shows other passages for each request, which starts an epoch.
FrameEdit ChoosePassagesAgain(const Draft& draft);

// On a new turn, takes out the retrieved blocks and task of the one before it, if they are larger than what would have
// to be cached again.
FrameEdit RetireLastTurn(const Draft& draft);

// Injects the turn's context, the output instruction and the task, where they are new.
FrameEdit InjectInstructions(const Draft& draft);

// Injects a prompt to go on if the request would end on the model's own reply.
FrameEdit PromptToGoOn(const Draft& draft);

}  // namespace contextd
