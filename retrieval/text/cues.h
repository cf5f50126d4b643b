#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace re2 {
class RE2;
}

// The English and Chinese cues of cues.yaml, where each is described.
namespace contextd {

// In the order of the file.
enum class Cue : uint8_t {
  kErrorLine,
  kFigure,
  kFailureWord,
  kLetterhead,
  kSlashCommand,
  kContentArgument,
  kProgress,
  kFinished,
  kOutputLabel,
  kNoticeLabel,
  kFailedTotal,
  kPointer,
  kJoiner,
  kLeadingJoiner,
  kInterjection,
  kCondition,
  kEarlierTime,
  kForgetWording,
  kTellsToForget,
  kForgetful,
  kWhatComesNext,
  kThisConversation,
  kAllAboutMe,
  kThisProject,
  kFirstPerson,
  kModal,
  kNegation,
  kEitherOr,
  kCode,
  kTrackingParameter,
  kClock,
  kRunId,
  kExampleStart,
  kToolListStart,
  kTaskStart,
};

enum class WordList : uint8_t { kStop, kFiller, kDecisive };

// Linear in the length of `text`.
bool HasCue(absl::string_view text, Cue cue);

// The first match at or after `from`, or an empty view at the end of `text`.
absl::string_view FindCue(absl::string_view text, Cue cue, size_t from = 0);

const re2::RE2& PatternOf(Cue cue);

// Drops filler and shortens runs of punctuation. `prose` must hold no code.
std::string DropFiller(std::string prose);

// Gives ways of asking the same thing one wording. `text` must be in lower case.
std::string RewordQuestion(std::string text);

// `word` must be in lower case.
bool IsListed(absl::string_view word, WordList list);

}  // namespace contextd
