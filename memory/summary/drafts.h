#pragma once

#include "absl/types/span.h"
#include "contextd/v1/agent.pb.h"
#include "memory/summary/notes.h"
#include "retrieval/text/tokenizer.h"

// A draft is a summary that a model wrote. It takes the place of extracted prose, and of nothing else: constraints,
// entities and todos stay as they were extracted.
namespace contextd {

// Whether `text` holds a figure of three digits or more that `source` does not.
bool InventsFigures(absl::string_view text, absl::string_view source);

// Makes a draft of what a model wrote about `messages`, and puts back the extracted notes whose figures it dropped.
storage::Summary MakeDraft(const std::vector<storage::Note>& written, absl::Span<const Notes* const> messages,
                           const v1::HistoryOptions& options, const TokenCounter& counter);

// Puts a draft into the summary that its first message belongs to. `digest` must have a summary.
void AdoptDraft(const storage::Summary& draft, const v1::HistoryOptions& options, const TokenCounter& counter,
                storage::Digest& digest);

// Whether it is prose from a message that a note in `summary`, written by a model, stands for.
bool IsCoveredBy(const storage::Summary& summary, const storage::Note& note);

}  // namespace contextd
