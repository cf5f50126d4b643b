#pragma once

#include <array>

#include "service/assembly/render/injections.h"
#include "service/assembly/render/units.h"

namespace contextd {

// Everything that a request holds after its system prompt. What is not conversation, and so outlasts a fold, is counted
// in the system slot.
struct Conversation : Rendering {
  int Tokens(v1::Slot slot) const { return slot_tokens.at(slot); }

  std::array<int, v1::Slot_ARRAYSIZE> slot_tokens = {};
  // The parts of the history slot.
  int summary_tokens = 0;
  int raw_tokens = 0;
  // What no fold takes. See IsDocument.
  int document_tokens = 0;
  // Recalled memory, and the rules and documents of earlier turns: what sending everything would not hold.
  int added_tokens = 0;
  // Of the retrieved slot.
  int page_tokens = 0;
  // People's messages, the live one included.
  int turns = 0;
};

// A pure function of the log, the checkpoint, the frame and the agent. It changes only the window's memos.
Conversation RenderConversation(const Session& session, const ShownMemories& memories, const AssemblyInput& input);

}  // namespace contextd
