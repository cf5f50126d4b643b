#pragma once

#include "memory/session/session.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// Puts the client's copy in the place of that message, or drops it, if it is in the window.
void ReviseWindow(const Revision& revision, const TokenCounter& counter, std::vector<WindowMessage>& window);

// Takes what they retract out of the record. False if they retract nothing that is folded.
bool ForgetRetracted(const std::vector<Revision>& revisions, storage::Checkpoint& checkpoint);

// For a session whose history is loaded. Its fold stays, but quotes nothing that has been retracted.
void Revise(std::vector<Revision> revisions, const TokenCounter& counter, Session& session);

// The checkpoint that a rewind to `sequence` has passed, as of that message, if it still holds. A client that changes
// its last few messages then keeps its fold.
std::optional<storage::Checkpoint> CarriedBack(storage::Checkpoint checkpoint, int64_t sequence,
                                               const Session& session);

}  // namespace contextd
