#pragma once

#include "memory/session/session.h"
#include "memory/summary/subjects.h"
#include "retrieval/models/embedder.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// Embeds the person's sentences that a fold must choose among. It returns none if they all fit `slot`, or if
// `embedder` is null or fails.
Meanings FindMeanings(CallContext& call, const Embedder* embedder, const Session& session, int slot,
                      const TokenCounter& counter);

}  // namespace contextd
