#pragma once

#include <limits>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "memory/summary/line.h"

namespace contextd {

// Chooses lines in order of score, each with all that it needs, or not at all. The messages after `folded_through`
// are still sent raw, so a need for one of their lines is met already.
class Selection {
 public:
  static constexpr int kUnlimited = std::numeric_limits<int>::max();

  struct Limits {
    int tokens = 0;
    int least_score = 0;
    // Past this many tokens, only standing instructions are added.
    int ordinary_tokens = kUnlimited;
    // For the parts of large results.
    int result_tokens = kUnlimited;
  };

  // `sizes` are the lines' tokens. The spans must outlive it.
  Selection(absl::Span<const Line> lines, int64_t folded_through, absl::Span<const int> scores,
            absl::Span<const int> sizes);

  // Adds to what has been chosen so far.
  void Fill(const Limits& limits);
  std::vector<bool> Chosen() const;
  // An estimate, with labels and marks.
  int tokens() const { return tokens_; }

 private:
  static constexpr int kNever = kUnlimited;
  // The fewest steps from a line that was chosen for its own sake at which this one's needs, and its next message,
  // have been taken in.
  struct State {
    int needs_at = kNever;
    int next_at = kNever;
  };

  bool NeedsLabel(size_t line) const;
  void TryToAdd(size_t line, int bar, int room, int result_room);
  // Unset if there is no such line. It is the number of lines for one that is raw.
  std::optional<size_t> Find(int64_t id) const;

  const absl::Span<const Line> lines_;
  const int64_t folded_through_;
  const absl::Span<const int> scores_;
  const absl::Span<const int> sizes_;
  absl::flat_hash_map<int64_t, size_t> by_id_;
  std::vector<size_t> order_;
  std::vector<State> states_;
  int tokens_ = 0;
  int result_tokens_ = 0;
};

}  // namespace contextd
