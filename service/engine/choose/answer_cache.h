#pragma once

#include "memory/store/store.h"
#include "service/assembly/assemble.h"
#include "service/engine/choose/chooser.h"

namespace contextd {

// The answer cache's part in one AssembleContext.

// After an assembly: says in the frame whether the turn's reply may be cached. If the call began the turn and the cache
// has an answer, appends it to the session and puts it in the reply.
absl::Status ConsultAnswerCache(const Chooser& chooser, Store& store, const TokenCounter& counter, Session& session,
                                Assembly& assembly);

// If the session's last call was answered from the cache and this one changes nothing, it is a retry. Then this takes
// the answer off the session, which must not be committed, so that the same request is assembled. Returns the answer.
std::optional<std::string> TakeBackCachedReply(const CallContext& call, const AssemblyInput& input, Session& session);

}  // namespace contextd
