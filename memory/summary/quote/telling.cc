#include "memory/summary/quote/telling.h"

#include "re2/re2.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/terms.h"

namespace contextd {
namespace {

// The marks of an instruction. Each is common in other talk, but two together seldom are.
constexpr auto kInstructs = std::to_array<std::pair<Cue, int>>(
    {{Cue::kAddresses, 5}, {Cue::kObliges, 7}, {Cue::kGeneralises, 3}, {Cue::kGivesReason, 6}});
constexpr int kTogether = 7;
constexpr auto kPoints = std::to_array<std::pair<Cue, int>>({{Cue::kOfOneself, 6},
                                                             {Cue::kFigure, 7},
                                                             {Cue::kAmends, 9},
                                                             {Cue::kDecides, 8},
                                                             {Cue::kAnswersProposal, 10},
                                                             {Cue::kToNote, 14},
                                                             {Cue::kNarrates, -4},
                                                             {Cue::kOneOff, -5},
                                                             {Cue::kAsks, -18}});
constexpr int kStanding = 14;
constexpr int kFiller = -39;

}  // namespace

int Telling(absl::string_view sentence) {
  if (IsFiller(sentence)) return kFiller;
  int points = IsStandingInstruction(sentence) ? kStanding : 0;
  for (const auto& [cue, worth] : kPoints) points += HasCue(sentence, cue) ? worth : 0;
  if (HasCue(sentence, Cue::kAsks)) return points;
  int marks = 0;
  for (const auto& [cue, worth] : kInstructs) {
    if (HasCue(sentence, cue)) points += worth + (marks++ > 0 ? kTogether : 0);
  }
  return points;
}

bool IsStandingInstruction(absl::string_view sentence) {
  static const LazyRE2 kQuotation = {R"("[^"]*"|“[^”]*”|「[^」]*」)"};
  if (!HasCue(sentence, Cue::kFirmRule) && !HasCue(sentence, Cue::kSoftRule)) return false;
  std::string own(sentence);
  RE2::GlobalReplace(&own, *kQuotation, "…");
  if (HasCue(own, Cue::kNotARule) || HasCue(own, Cue::kOneOff) || HasCue(own, Cue::kAsks)) return false;
  // An order that comes after the start of a story is part of the story.
  const char* story = FindCue(own, Cue::kNarrates).data();
  return std::min(FindCue(own, Cue::kFirmRule).data(), FindCue(own, Cue::kSoftRule).data()) < story;
}

bool IsFiller(absl::string_view sentence) {
  constexpr size_t kMostTerms = 4;
  if (HasCue(sentence, Cue::kSmallTalk)) return true;
  if (!HasCue(sentence, Cue::kPleasantry) || HasCue(sentence, Cue::kFigure)) return false;
  const bool may_matter = HasCue(sentence, Cue::kAmends) || HasCue(sentence, Cue::kObliges);
  return Terms(sentence).size() <= (may_matter ? 2 : kMostTerms);
}

}  // namespace contextd
