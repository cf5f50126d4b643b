#pragma once

#include "absl/functional/function_ref.h"
#include "contextd/storage/frame.pb.h"
#include "memory/summary/link.h"
#include "memory/summary/quote/quote.h"
#include "memory/summary/score.h"

namespace contextd {

// How much a fold may keep.
struct RecordRoom {
  // For the <summary> block.
  int tokens = 0;
  // Of the history slot. Lines for a share of it are stored but not shown, since the next fold may have more room, or
  // may find a use for them. 0: no more is stored.
  int slot = 0;
  int least_score = bar::kLeast;
  // Whether to quote the parts of large results.
  bool with_results = true;
  // The next agent must above all know the rules, what has been done, and what has not.
  bool for_handoff = false;
  // In a session that works on files, people's long messages stay whole up to this many tokens in all, newest first.
  int long_messages = 0;
};

// Carries the record through a fold. Its work depends on the window and the record, and not on the session's length.
class Recorder {
 public:
  // `window` is every message that is still raw, so that lines are weighed by what came after them too.
  Recorder(const storage::Checkpoint& checkpoint, Entries window, const DeclaredTools& declared, TokenCounter counter,
           const Meanings& meanings = {});

  // Writes the record of `checkpoint`, whose window and written summaries are those that the fold leaves. Returns the
  // tokens of its <summary> block.
  int Write(const RecordRoom& room, const v1::HistoryOptions& options, storage::Checkpoint& checkpoint) const;

  // Whether a mask on that result would hide what the record keeps of it, such as its records.
  bool QuotesOutcomeOf(int64_t sequence) const;

  // The record's lines and the window's.
  const LineList& lines() const { return lines_; }
  // What people typed, of the tokens that the record will not go without. See RecordRoom::long_messages.
  int TypedTokens(int long_messages) const;

 private:
  // The score of each of the first `count` lines in this fold.
  std::vector<Score> Scores(size_t count, const RecordRoom& room, const v1::HistoryOptions& options,
                            const storage::Checkpoint& checkpoint) const;
  void LeadNewest(const storage::Window& window, int room, std::vector<Score>& scores) const;
  // Gives a message's lines a lead, as far as `tokens` go from its start and its end.
  void KeepWhole(int64_t sequence, int tokens, Lead lead, std::vector<Score>& scores) const;
  // `first_raw` is the id that the lines of raw messages start from.
  void Store(const std::vector<bool>& kept, const std::vector<bool>& shown, const std::vector<Score>& scores,
             int64_t first_raw, storage::Record& record) const;

  const TokenCounter counter_;
  LineList lines_;
  const Subjects subjects_;
  int64_t task_ = 0;
  std::vector<int> sizes_;
  std::vector<Score> scores_;
};

// Takes a redacted message's words out of the digest, and any summary that a model wrote from it.
void ForgetMessage(int64_t sequence, storage::Digest& digest);

void EraseNotes(absl::FunctionRef<bool(const storage::Note&)> goes, storage::Digest& digest);

}  // namespace contextd
