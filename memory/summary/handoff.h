#pragma once

#include "contextd/v1/session.pb.h"
#include "memory/session/session.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// What matters most in a session, folded or raw, within `limit` tokens as the next session sends it.
v1::Handoff MakeHandoff(const Session& session, int limit, const TokenCounter& counter);

// The digest that a session starts with.
storage::Digest DigestOf(const v1::Handoff& handoff);

}  // namespace contextd
