#pragma once

#include "absl/types/span.h"
#include "contextd/storage/log.pb.h"
#include "memory/summary/line.h"
#include "memory/summary/quote/tool_use.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

using Entries = absl::Span<const storage::LogEntry* const>;

// Null if it is not among them.
const v1::Message* FindMessage(Entries entries, int64_t sequence);

// Cuts messages, which are in order, into the lines that a record may keep of them.
// `last_folded` is the record's last line, if any, which tells what the first of them follows.
LineList Quote(Entries entries, const Line* last_folded, const DeclaredTools& declared, const TokenCounter& counter);

}  // namespace contextd
