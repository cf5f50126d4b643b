#pragma once

#include <string>

#include "memory/session/session.h"
#include "retrieval/text/tokenizer.h"

// What passes from a session into the long-term tier. Its only source is the log, so recalled and injected text never
// becomes a new memory.
namespace contextd {

// Adds memories of what the user or the assistant said to the session's changes. Tool traffic is not remembered.
void RememberMessage(const storage::LogEntry& entry, const TokenCounter& counter, Session& session);

// The memories of the notes of a segment that has aged out.
std::vector<storage::Memory> MemoriesOf(const std::vector<std::string>& notes, const TokenCounter& counter,
                                        const Session& session);

}  // namespace contextd
