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

// Adds the sentences of a text that came with the message of `lines`. `speaker` is empty for a call's own result.
void AddProse(absl::string_view text, storage::LineKind kind, const std::string& speaker, const TokenCounter& counter,
              LineList& lines);

// The same for what a harness added to that message, if it is prose.
void AddNotice(absl::string_view text, const TokenCounter& counter, LineList& lines);

// Whether a line opens a paragraph, and whether it introduces what follows.
bool StartsParagraph(const Line& line);
bool Introduces(const Line& line);

}  // namespace contextd
