#pragma once

#include "memory/session/quotable.h"
#include "memory/session/typed.h"
#include "memory/summary/line.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// The sentences of a message that is not a result. Each has its form from its own words and its place.
// `before` is the message that it follows, or null.
LineList QuoteSpeech(const v1::Message& message, const v1::Message* before, const TokenCounter& counter,
                     CredentialFilter& credentials);

}  // namespace contextd
