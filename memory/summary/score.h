#pragma once

#include <array>
#include <numeric>

#include "absl/types/span.h"
#include "contextd/v1/calls.pb.h"
#include "memory/summary/subjects.h"

// A line's score is a sum of named terms, and score.cc has the points of them all. When room runs out, the lowest go
// first.
namespace contextd {

// What a score must reach.
namespace bar {
// To be stored for a later fold.
inline constexpr int kStored = 7;
// Below this a line is noise, and is shown only for another line's sake.
inline constexpr int kLeast = 16;
// From here up, a line is worth more than older turns that could stay raw.
inline constexpr int kEssential = 30;
// From here up, it says more than a bare answer does.
inline constexpr int kTelling = 43;
// From here up, a question also tells something.
inline constexpr int kMoreThanAsking = 53;
// It must not be lost while there is room for it.
inline constexpr int kVital = 100;
}  // namespace bar

class Score {
 public:
  void Add(storage::ScoreTerm term, double points);
  // Adds what the total lacks of `least`.
  void RaiseTo(storage::ScoreTerm term, int least);

  int total() const { return std::accumulate(points_.begin(), points_.end(), 0); }
  // By the term's number.
  absl::Span<const int16_t> points() const { return points_; }

 private:
  std::array<int16_t, storage::ScoreTerm_ARRAYSIZE> points_ = {};
};

// By its form and its own words.
Score OwnScore(const Line& line, const Reading& reading);

// The same with what the other lines show of each. `sizes` are their tokens.
std::vector<Score> ScoreLines(const LineList& lines, const Subjects& subjects, absl::Span<const int> sizes);

// What puts a line ahead of others, or behind them, in one fold.
enum class Lead : uint8_t {
  // The agent's retention, or a written summary, leaves it out. Or its message is sent itself.
  kNotRetained,
  // It is a person's, and all of theirs fit with ease, or only just.
  kTypedAndFits,
  kTypedAndCompetes,
  // It leads a reply, in work on files.
  kReportOnWork,
  // It is a rule, a change or a failure, in a handoff.
  kOutcomeForHandoff,
  // It leads the newest reply, or asks something there.
  kNewestReply,
  // See VitalLines.
  kVital,
  // See said.h.
  kConcluded,
  kGiven,
  // The first raw message answers it.
  kAnswered,
  kNewestRequest,
  kTask,
};

// `usual` is the line's total before any lead.
void AddLead(Lead lead, int usual, Score& score);

// The terms that have points: those that a hidden line has stored, or else its own.
std::vector<v1::ScoreTerm> TermsOf(const Line& line);

}  // namespace contextd
