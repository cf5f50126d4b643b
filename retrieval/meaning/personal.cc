#include "retrieval/meaning/personal.h"

#include <algorithm>

#include "base/matches.h"
#include "base/unicode.h"
#include "re2/re2.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/sentences.h"
#include "retrieval/text/terms.h"

namespace contextd {
namespace {

// A line that is missing costs far more than one that is there in vain.
constexpr float kSlight = 0.12F;
constexpr float kSure = 0.7F;
constexpr size_t kLongestAnswer = 5;  // In terms.
// A question that names neither its speaker nor a task is personal below this chance of being impersonal.
constexpr float kHardlyImpersonal = 0.3F;
constexpr float kSurelyImpersonal = 0.9F;

bool IsOwned(absl::string_view sentence) {
  static const LazyRE2 kPossessive = {R"((?i)\b(?:my|our|mine)\b|[我咱][们們]?[家的])"};
  return Matches(sentence, kPossessive);
}

// Chinese runs statements and a question together, with commas or spaces between them. This is the highest chance that
// one of a sentence's opening clauses tells of its speaker.
float ChanceInClauses(absl::string_view sentence) {
  constexpr size_t kLeastClause = 12;  // In bytes.
  static const LazyRE2 kClause = {R"((.*?\p{Han}) *(，| ))"};
  float chance = 0;
  std::string clause;
  std::string end;
  for (re2::StringPiece rest(sentence.data(), sentence.size());
       HasHan(sentence) && RE2::Consume(&rest, *kClause, &clause, &end);) {
    const Reading reading(clause);
    if (clause.size() < kLeastClause || reading.Is(Sense::kQuestion) || reading.Is(Sense::kSmallTalk)) continue;
    // Only people who chat leave out their punctuation.
    chance = std::max({chance, reading.Chance(Sense::kSelf), end == " " ? kSlight : 0});
  }
  return chance;
}

Worth WorthOf(absl::string_view sentence, const Reading& reading) {
  if (reading.Is(Sense::kSmallTalk) || HasCue(sentence, Cue::kCode)) return Worth::kNone;
  if (reading.Is(Sense::kLasting) || reading.Is(Sense::kForget) || IsRule(sentence, reading)) return Worth::kLasting;
  const auto is = [&](Sense sense) { return reading.Is(sense); };
  if (std::ranges::any_of(std::array{Sense::kSelf, Sense::kTodo, Sense::kDecision, Sense::kChange, Sense::kRule}, is))
    return Worth::kOwn;
  if (ChanceInClauses(sentence) >= kSlight) return Worth::kRemark;
  const float slight = std::max({reading.Chance(Sense::kSelf), reading.Chance(Sense::kTodo),
                                 reading.Chance(Sense::kChange), reading.Chance(Sense::kRule)});
  const bool tells = !reading.Asks() || IsOwned(sentence) || slight >= kSlight || is(Sense::kFiction);
  return tells && reading.Chance(Sense::kImpersonal) < (IsOwned(sentence) ? kSurelyImpersonal : kSure) ? Worth::kRemark
                                                                                                       : Worth::kNone;
}

bool IsUnderstood(absl::string_view text) {
  static const LazyRE2 kOther = {R"([^\PL\p{Latin}\p{Han}]{3})"};
  return !Matches(text, kOther);
}

}  // namespace

Telling ReadTelling(absl::string_view words) {
  Telling telling;
  bool of_project = false;
  const std::vector<absl::string_view> sentences = Sentences(words);
  for (const absl::string_view sentence : sentences) {
    const Reading reading(sentence);
    const Worth worth = WorthOf(sentence, reading);
    const bool first_person = HasCue(sentence, Cue::kFirstPerson);
    const bool own = first_person && reading.Is(Sense::kLasting) && !HasCue(sentence, Cue::kThisProject);
    telling.worth = std::max(telling.worth, worth);
    telling.sure |= first_person && worth > Worth::kRemark && reading.Chance(Sense::kSelf) >= kSure;
    telling.travels |= own;
    of_project |= !own && worth != Worth::kNone;
    telling.opens_fiction |= reading.Is(Sense::kFiction);
    if (sentences.size() == 1)
      telling.answers = !reading.Asks() && !first_person && Terms(sentence).size() <= kLongestAnswer;
  }
  telling.travels &= !of_project;
  return telling;
}

bool IsPersonal(absl::string_view request) {
  if (!IsUnderstood(request)) return false;
  return std::ranges::any_of(Sentences(request), [](absl::string_view sentence) {
    const Reading reading(sentence);
    if (reading.Is(Sense::kSmallTalk)) return false;
    const float impersonal = reading.Chance(Sense::kImpersonal);
    const bool only_asks = reading.Is(Sense::kQuestion) && !reading.Is(Sense::kRequest) &&
                           !HasCue(sentence, Cue::kFirstPerson) && ChanceInClauses(sentence) < kHardlyImpersonal;
    return impersonal < (only_asks ? kHardlyImpersonal : kSurelyImpersonal);
  });
}

bool IsImpersonal(absl::string_view request) {
  return IsUnderstood(request) && !IsPersonal(request) &&
         Reading::OfMessage(request).Chance(Sense::kImpersonal) >= kSure;
}

}  // namespace contextd
