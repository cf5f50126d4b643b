#pragma once

#include "base/json.h"
#include "contextd/storage/digest.pb.h"
#include "contextd/v1/agent.pb.h"
#include "contextd/v1/session.pb.h"
#include "retrieval/text/tokenizer.h"

// Summaries that a model or the caller wrote. Their words are never changed. From a model's, a line with a figure that
// its source lacks is taken out.

namespace contextd {

// The messages that a summary is about.
struct Coverage {
  int64_t first = 0;
  int64_t last = 0;
  // One of them must not pass into long-term memory.
  bool do_not_remember = false;
};

// How many tokens a model is asked to write.
int SummaryTokens(const v1::HistoryOptions& options, int history_allowance);

// Whether `text` holds a figure of three digits or more that `source` does not.
bool InventsFigures(absl::string_view text, absl::string_view source);

// Reads a model's JSON object. INVALID_ARGUMENT if nothing in it can be used.
absl::StatusOr<storage::Summary> ReadModelSummary(const Json& reply, absl::string_view source);

// The same object again, with as much as fits `room`, for the model to bring up to date.
Json SummaryAsJson(const storage::Summary& summary, int room, const TokenCounter& counter);

storage::Summary CallersSummary(const v1::Summary& given);

void SetCoverage(const Coverage& coverage, storage::Summary& summary);

inline bool Spans(const storage::Summary& summary, int64_t sequence) {
  return summary.first_sequence() <= sequence && sequence <= summary.last_sequence();
}

// Adds it in order, in place of those by the same writer whose messages it covers.
void AdoptSummary(storage::Summary summary, storage::Digest& digest);

// Whether a later summary covers all of its messages. It is kept all the same, in case a redaction takes that one.
bool IsSuperseded(const storage::Summary& summary, const storage::Digest& digest);

// Hides the least valuable notes until the rest fit. Returns their tokens.
int FitSummaries(int room, const TokenCounter& counter, storage::Digest& digest);

// A heading that says who wrote it, and its notes that are not hidden. It is empty if they all are.
std::vector<std::string> WrittenEntries(const storage::Summary& summary);

// "Decision: …".
std::string NoteLine(const storage::Note& note);

}  // namespace contextd
