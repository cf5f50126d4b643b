#pragma once

#include <vector>

#include "absl/types/span.h"
#include "contextd/v1/agent.pb.h"
#include "contextd/v1/session.pb.h"
#include "memory/summary/notes.h"
#include "retrieval/text/tokenizer.h"

// The mid-term tier: how notes become a digest, and how a digest stays within its size.
namespace contextd {

// Adds the messages' constraints and entities, and closes the todos that they finish. Doing it twice is harmless, so
// a message can be absorbed when it is masked and again when it is folded.
void Absorb(absl::Span<const Notes* const> messages, storage::Digest& digest);

// The summary of messages that are being folded, in order, less the prose that a draft in `digest` covers.
storage::Summary Summarise(absl::Span<const Notes* const> messages, const storage::Digest& digest,
                           const v1::HistoryOptions& options, const TokenCounter& counter);

// Leaves one goal, no repeats, and at most `limit` tokens.
void Trim(int limit, const TokenCounter& counter, storage::Summary& summary);

// The caller's own summary of those messages, kept whole.
storage::Summary GivenSummary(const v1::Summary& given, absl::Span<const Notes* const> messages);

// Merges or removes old summaries until they are within `options`. Returns those that move to the long term.
std::vector<storage::Summary> Retain(const v1::HistoryOptions& options, const TokenCounter& counter,
                                     storage::Digest& digest);

// Removes every note taken from one message.
void ForgetMessage(int64_t sequence, storage::Digest& digest);

// The newest goal, or empty.
std::string CurrentGoal(const storage::Digest& digest);

// Fills the reply's summaries, constraints and entities.
void Describe(const storage::Digest& digest, v1::GetSessionResponse& reply);

}  // namespace contextd
