#include "retrieval/meaning/forget.h"

#include "absl/strings/str_cat.h"
#include "base/unicode.h"
#include "re2/re2.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/sentences.h"
#include "retrieval/text/terms.h"

namespace contextd {
namespace {

// A person asks at either end of a message. In its middle, the words are more likely those of a pasted text.
constexpr size_t kSentencesAtAnEnd = 6;
constexpr size_t kLeastTold = 3;  // In terms.

std::string Plain(absl::string_view text) { return HasHan(text) ? Simplified(text) : std::string(text); }

}  // namespace

std::string SubjectIn(absl::string_view text) {
  std::string subject = Plain(text);
  RE2::GlobalReplace(&subject, PatternOf(Cue::kForgetWording), " ");
  return Terms(subject).empty() ? "" : subject;
}

std::optional<Forgetting> ReadForgetting(absl::string_view message) {
  const std::vector<absl::string_view> sentences = Sentences(message);
  std::string asked;
  Forgetting forgetting;
  for (size_t i = 0; i < sentences.size(); ++i) {
    if (i >= kSentencesAtAnEnd && i + kSentencesAtAnEnd < sentences.size()) continue;
    const Reading reading(sentences[i]);
    if (reading.Is(Sense::kForget)) {
      absl::StrAppend(&asked, Plain(sentences[i]), "\n");
    } else {
      forgetting.tells |= !reading.Is(Sense::kSmallTalk) && Terms(sentences[i]).size() >= kLeastTold &&
                          (reading.MayBe(Sense::kSelf) || reading.Asks());
    }
  }
  if (asked.empty()) return std::nullopt;
  forgetting.subject = SubjectIn(asked);
  forgetting.points = HasCue(asked, Cue::kPointer);
  const size_t terms = Terms(forgetting.subject).size();
  if (HasCue(message, Cue::kWhatComesNext) && !forgetting.tells) {
    forgetting.extent = Forgetting::Extent::kWhatComesNext;
  } else if (terms <= 1 && HasCue(asked, Cue::kThisConversation)) {
    forgetting.extent = Forgetting::Extent::kConversation;
  } else if (terms == 0 && HasCue(asked, Cue::kAllAboutMe)) {
    forgetting.extent = Forgetting::Extent::kEverything;
  }
  return forgetting;
}

}  // namespace contextd
