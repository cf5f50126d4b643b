#pragma once

#include <string>

#include "memory/session/session.h"
#include "retrieval/text/tokenizer.h"

// What passes from a session into the long-term tier. Its only source is the log, so recalled and injected text never
// becomes a new memory.
namespace contextd {

// Adds memories of what the user or the assistant said to the session's changes.
void RememberMessage(const storage::LogEntry& entry, const TokenCounter& counter, Session& session);

// Whether a message may be the result of a call that did something for the user. Only then is its call needed.
bool MayBeOutcome(const storage::LogEntry& entry, const Session& session);
// Its memory, if it is. `reply` made the call.
std::optional<storage::Memory> OutcomeOf(const storage::LogEntry& result, const v1::Message& reply,
                                         const Session& session);

// The memories of the notes of a segment that has aged out.
std::vector<storage::Memory> MemoriesOf(const std::vector<std::string>& notes, const TokenCounter& counter,
                                        const Session& session);

}  // namespace contextd
