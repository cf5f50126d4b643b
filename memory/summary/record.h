#pragma once

#include "absl/functional/function_ref.h"
#include "contextd/storage/frame.pb.h"
#include "memory/summary/link.h"
#include "memory/summary/quote/quote.h"
#include "memory/summary/said.h"
#include "memory/summary/score.h"

namespace contextd {

// What stays whole, as far as there is room. See said.h.
struct Allowances {
  // Everything that was given does. Otherwise these two hold only in a session that works on files.
  bool all_given = false;
  int long_texts = 0;
  int concluded = 0;
  // For both together. What was concluded gives way.
  int most = std::numeric_limits<int>::max();
};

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
  Allowances whole;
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
  // The tokens that stay whole if every line is folded. The `standing` messages are sent themselves.
  int WholeTokens(const Allowances& allowances, absl::Span<const int64_t> standing) const;

 private:
  struct Wholes {
    Whole given;
    Whole concluded;
  };

  // Among the lines that have a size.
  Wholes FindSaid(const Allowances& allowances, absl::Span<const int> sizes) const;
  struct Scored {
    std::vector<Score> scores;
    Wholes said;
  };
  // For the first `count` lines, in this fold.
  Scored Scores(size_t count, const RecordRoom& room, const v1::HistoryOptions& options,
                const storage::Checkpoint& checkpoint) const;
  void LeadTyped(int64_t pinned, int room, std::vector<Score>& scores) const;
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
