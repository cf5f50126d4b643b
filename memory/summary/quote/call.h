#pragma once

#include "contextd/storage/log.pb.h"
#include "memory/session/quotable.h"
#include "memory/summary/line.h"
#include "memory/summary/quote/tool_use.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// The message that asked for `result`, which is a tool's result or a command's output.
int64_t CallSequence(const storage::LogEntry& result);

// The call that `result` answers. A command in a reply's text counts as a call to "shell". `reply` is null if it was
// folded before the result came, and then only the name is known. Unset if `result` answers none.
std::optional<v1::ToolCall> CallOf(const storage::LogEntry& result, const v1::Message* reply);

// A line for that call, with its outcome, and then lines for the parts of a large JSON result.
LineList QuoteExchange(const v1::ToolCall& call, const v1::Message* reply, const storage::LogEntry& result,
                       const DeclaredTools& declared, const TokenCounter& counter, CredentialFilter& credentials);

// A line for a call that has no result.
Line QuoteUnanswered(const v1::Message& reply, int index, const DeclaredTools& declared, CredentialFilter& credentials);

// The call and its result on one line, without credentials, if it did something beyond files. Otherwise empty.
std::string QuoteOutcome(const v1::ToolCall& call, const v1::Message& result, const DeclaredTools& declared,
                         CredentialFilter credentials);

}  // namespace contextd
