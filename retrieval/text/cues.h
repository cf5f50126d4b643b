#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

// The English and Chinese cues of cues.yaml, where each is described.
namespace contextd {

enum class Cue : uint8_t {
  kSmallTalk,
  kRecall,
  kPersonal,
  kFollowUp,
  kQuestion,
  kRequest,
  kFirmRule,
  kSoftRule,
  kNotARule,
  kTodo,
  kDone,
  kNotDone,
  kDecision,
  kConclusion,
  kPleasantry,
  kErrorLine,
  kKeyNoun,
  kNameEnding,
  kPointsBack,
};

enum class WordList : uint8_t { kStop, kEveryday, kNotNames, kFiller, kDecisive };

// Linear in the length of `text`.
bool HasCue(absl::string_view text, Cue cue);

// Gives ways of asking the same thing one wording. `text` must be in lower case.
std::string RewordQuestion(std::string text);

// `word` must be in lower case.
bool IsListed(absl::string_view word, WordList list);

}  // namespace contextd
