#include "memory/summary/score.h"

#include <cmath>

#include "absl/strings/str_replace.h"
#include "base/enum_word.h"
#include "base/matches.h"
#include "memory/summary/signs.h"
#include "re2/re2.h"
#include "retrieval/text/cues.h"

namespace contextd {
namespace {

using enum storage::Form;
using enum storage::ScoreTerm;

int PointsOf(storage::Form form) {
  static constexpr auto kPoints = std::to_array<std::pair<storage::Form, int>>({{FORM_INSTRUCTION, 85},
                                                                                {FORM_TODO_LIST, 80},
                                                                                {FORM_SENTENCE, 51},
                                                                                {FORM_ASIDE, 45},
                                                                                {FORM_REPORT, 44},
                                                                                {FORM_OBJECT, 39},
                                                                                {FORM_CALL, 34},
                                                                                {FORM_BRIEF_ANSWER, 33},
                                                                                {FORM_PASTE_END, 30},
                                                                                {FORM_ROW, 29},
                                                                                {FORM_CLOSING, 25},
                                                                                {FORM_BRIEF_REPLY, 22},
                                                                                {FORM_PASTE_MIDDLE, 18},
                                                                                {FORM_SEARCH, 18},
                                                                                {FORM_LOOKUP, 16},
                                                                                {FORM_REMARK, 6}});
  const auto* const found = std::ranges::find(kPoints, form, &std::pair<storage::Form, int>::first);
  return found == kPoints.end() ? -30 : found->second;
}

// Each counts by its chance, so a sentence that is misread by a little loses little.
void ScoreSentence(const Line& line, const Reading& reading, Score& score) {
  if (reading.Is(Sense::kSmallTalk)) return score.Add(SCORE_TERM_SMALL_TALK, -39);
  score.Add(SCORE_TERM_RULE, 36 * reading.Chance(Sense::kRule));
  score.Add(SCORE_TERM_ABOUT_THE_PERSON, 10 * reading.Chance(Sense::kLasting));
  score.Add(SCORE_TERM_CORRECTION, 20 * reading.Chance(Sense::kChange));
  score.Add(SCORE_TERM_DECISION, 12 * reading.Chance(Sense::kDecision));
  score.Add(SCORE_TERM_TODO, 16 * reading.Chance(Sense::kTodo));
  score.Add(SCORE_TERM_ANSWER, 10 * reading.Chance(Sense::kAnswer));
  score.Add(SCORE_TERM_STORY, -14 * reading.Chance(Sense::kStory));
  score.Add(SCORE_TERM_QUESTION, -18 * reading.Chance(Sense::kQuestion));
  if (HasCue(Said(line), Cue::kFigure)) score.Add(SCORE_TERM_FIGURE, 7);
}

// A reply that follows a result leads with what in that matters.
void ScoreReport(const Line& line, const Reading& reading, Score& score) {
  static const LazyRE2 kEmphasis = {R"(.\*\*[^*]+\*\*)"};
  score.Add(SCORE_TERM_PLACE, -2 * line.place());
  if (Matches(Said(line), kEmphasis)) score.Add(SCORE_TERM_EMPHASIS, 14);
  score.Add(SCORE_TERM_SETBACK, 20 * std::sqrt(reading.Chance(Sense::kSetback)));
}

void ScoreCall(const Line& line, Score& score) {
  if (line.changes()) {
    score.Add(SCORE_TERM_CHANGES_SOMETHING, 20);
  } else if (line.failed()) {
    score.Add(SCORE_TERM_SETBACK, 10);
  }
}

// What a change returns is worth more than what was merely read.
void ScorePartOfChange(const Line& part, Score& score) {
  if (part.form() == FORM_OBJECT) score.Add(SCORE_TERM_CHANGES_SOMETHING, 4);
  if (HasCue(part.text(), Cue::kFailureWord)) score.Add(SCORE_TERM_SETBACK, 20);
}

// It loses so much each time that its age, in tens of messages, or its size, in twenties of tokens, doubles.
void ScoreAgeAndSize(const Line& line, int64_t age, int tokens, Score& score) {
  const bool lasts = line.standing() || line.todo_list() || line.form() == FORM_INSTRUCTION;
  score.Add(SCORE_TERM_AGE, -2.5 * std::log2(1 + (static_cast<double>(age) / 10)) / (lasts ? 4 : 1));
  if (!IsCall(line)) score.Add(SCORE_TERM_SIZE, -2 * std::log2(std::max(tokens / 20.0, 1.0)));
}

void ScoreSigns(const Line& line, const Reading& reading, const Signs& signs, bool says_something, Score& score) {
  if (!line.standing()) score.Add(SCORE_TERM_COMMON_WORDS, -16 * signs.common_words);
  if (IsSpeech(line) && says_something) score.Add(SCORE_TERM_NEW_WORDS, 12 * (signs.new_words - 0.6));
  if (IsSpeech(line)) {
    // A story has figures and names too.
    const double story = IsPerson(line) ? reading.Chance(Sense::kStory) : 0;
    score.Add(SCORE_TERM_NEW_VALUES, 12 * std::min(signs.new_values, 2) * (1 - (0.75 * story)));
  } else if (signs.new_values > 0) {
    score.Add(SCORE_TERM_NEW_VALUES, 6 + std::min(signs.new_values, 6));
  }
  if (signs.mentioned || signs.passed_on) score.Add(SCORE_TERM_USED_LATER, signs.passed_on ? 14 : 9);
  if (signs.taken_up) score.Add(SCORE_TERM_USED_LATER, 8);
  if (signs.list_was_used) score.Add(SCORE_TERM_USED_LATER, signs.passed_on ? 8 : -8);
  if (signs.repeated) score.Add(SCORE_TERM_REPEATED, line.todo_list() ? -80 : -30);
}

}  // namespace

void Score::Add(storage::ScoreTerm term, double points) {
  points_.at(term) = static_cast<int16_t>(points_.at(term) + std::lround(points));
}

void Score::RaiseTo(storage::ScoreTerm term, int least) { Add(term, std::max(least - total(), 0)); }

Score OwnScore(const Line& line, const Reading& reading) {
  Score score;
  score.Add(SCORE_TERM_FORM, PointsOf(line.form()));
  if (line.form() == FORM_SENTENCE || line.form() == FORM_ASIDE) ScoreSentence(line, reading, score);
  if (line.form() == FORM_REPORT) ScoreReport(line, reading, score);
  if (line.form() == FORM_CALL) ScoreCall(line, score);
  if (IsResult(line)) score.Add(SCORE_TERM_PLACE, -line.place());
  if (line.answers()) score.RaiseTo(SCORE_TERM_ANSWER, bar::kTelling - 1);
  return score;
}

std::vector<Score> ScoreLines(const LineList& lines, const Subjects& subjects, absl::Span<const int> sizes) {
  const std::vector<Signs> signs = SignsOf(lines, subjects);
  std::vector<Score> scores;
  scores.reserve(lines.size());
  bool after_change = false;
  for (size_t i = 0; i < lines.size(); ++i) {
    const Line& line = lines[i];
    Score& score = scores.emplace_back(OwnScore(line, subjects.reading(i)));
    const bool says_something = score.total() >= PointsOf(FORM_BRIEF_REPLY);
    if (IsCall(line)) after_change = line.changes();
    if (IsResult(line) && after_change) ScorePartOfChange(line, score);
    ScoreAgeAndSize(line, lines.back().sequence() - line.sequence(), sizes[i], score);
    ScoreSigns(line, subjects.reading(i), signs[i], says_something, score);
  }
  return scores;
}

void AddLead(Lead lead, int usual, Score& score) {
  switch (lead) {
    case Lead::kNotRetained:
      return score.Add(SCORE_TERM_NOT_RETAINED, -1000);
    case Lead::kTypedAndFits:
      return score.Add(SCORE_TERM_TYPED, bar::kVital);
    case Lead::kTypedAndCompetes:
      return score.Add(SCORE_TERM_TYPED, 4);
    case Lead::kReportOnWork:
      return score.Add(SCORE_TERM_STATE_OF_THE_WORK, 25);
    case Lead::kOutcomeForHandoff:
      return score.Add(SCORE_TERM_STATE_OF_THE_WORK, 18);
    case Lead::kNewestReply:
      return score.Add(SCORE_TERM_NEWEST, bar::kEssential);
    case Lead::kVital:
      return score.RaiseTo(SCORE_TERM_STATE_OF_THE_WORK, bar::kVital + std::max(usual, 0));
    case Lead::kConcluded:
      return score.RaiseTo(SCORE_TERM_CONCLUDED, bar::kVital);
    case Lead::kGiven:
      return score.RaiseTo(SCORE_TERM_GIVEN, 150 + std::max(usual, 0));
    case Lead::kAnswered:
      return score.RaiseTo(SCORE_TERM_NEWEST, bar::kVital);
    case Lead::kNewestRequest:
      return score.RaiseTo(SCORE_TERM_NEWEST, 250 + usual);
    case Lead::kTask:
      return score.RaiseTo(SCORE_TERM_TASK, 350 + usual);
  }
}

std::vector<v1::ScoreTerm> TermsOf(const Line& line) {
  const Score own = OwnScore(line, Reading(Said(line)));
  std::vector<int> points(line.score().begin(), line.score().end());
  if (points.empty()) points.assign(own.points().begin(), own.points().end());
  std::vector<v1::ScoreTerm> terms;
  for (int term = 0; term < std::ssize(points); ++term) {
    if (points[term] == 0) continue;
    std::string name = EnumWord(storage::ScoreTerm_Name(term), "SCORE_TERM_");
    if (term == SCORE_TERM_FORM) absl::StrAppend(&name, ": ", EnumWord(storage::Form_Name(line.form()), "FORM_"));
    terms.emplace_back().set_name(absl::StrReplaceAll(name, {{"_", " "}}));
    terms.back().set_points(points[term]);
  }
  return terms;
}

}  // namespace contextd
