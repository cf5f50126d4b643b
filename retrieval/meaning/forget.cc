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
// In terms. A reason, such as "it is embarrassing", is shorter than what is told for its own sake.
constexpr size_t kLeastTold = 2;
constexpr size_t kLongestReason = 6;
constexpr size_t kLongestName = 4;
// Chances.
constexpr float kSure = 0.95F;
constexpr float kClear = 0.8F;
constexpr float kAgrees = 0.8F;
// Of a request, where its reply agrees.
constexpr float kAgreed = 0.1F;
// A reply agrees at once.
constexpr size_t kReplyBytes = 300;
constexpr size_t kOpeningSentences = 2;

std::string Plain(absl::string_view text) { return HasHan(text) ? Simplified(text) : std::string(text); }

// Among all that people say these requests are rare, so a reading alone would mostly be a false alarm.
bool Asks(absl::string_view sentence, const Reading& reading) {
  if (!reading.Is(Sense::kForget)) return false;
  const std::string plain = Plain(sentence);
  const bool sure = reading.Chance(Sense::kForget) >= kSure;
  // "Forget the hotel, let's camp" changes a plan.
  if (HasCue(plain, Cue::kForgetful) || (!sure && reading.MayBe(Sense::kChange))) return false;
  const bool names_it = HasCue(plain, Cue::kTellsToForget);
  return sure ? names_it || reading.Is(Sense::kRequest) : names_it && reading.MayBe(Sense::kRequest);
}

}  // namespace

std::string SubjectIn(absl::string_view text) {
  std::string subject = Plain(text);
  RE2::GlobalReplace(&subject, PatternOf(Cue::kForgetWording), " ");
  return Terms(subject).empty() ? "" : subject;
}

bool AgreesToForget(absl::string_view reply) {
  const std::vector<absl::string_view> sentences = Sentences(Prefix(reply, kReplyBytes));
  return std::ranges::any_of(absl::MakeConstSpan(sentences).first(std::min(sentences.size(), kOpeningSentences)),
                             [](absl::string_view each) { return Reading(each).Chance(Sense::kAgrees) >= kAgrees; });
}

std::optional<Forgetting> ReadForgetting(absl::string_view message, absl::string_view reply) {
  std::vector<absl::string_view> sentences = Sentences(message);
  if (sentences.size() > 2 * kSentencesAtAnEnd)
    sentences.erase(sentences.begin() + kSentencesAtAnEnd, sentences.end() - kSentencesAtAnEnd);
  const std::vector<Reading> readings(sentences.begin(), sentences.end());
  float best = 0;
  for (const Reading& reading : readings) best = std::max(best, reading.Chance(Sense::kForget));
  const bool agreed = best >= kAgreed && AgreesToForget(reply);
  Forgetting forgetting;
  std::string& asked = forgetting.asked;
  std::string recalled;
  std::string rest;
  bool is_news = false;
  for (size_t i = 0; i < sentences.size(); ++i) {
    const Reading& reading = readings[i];
    if (Asks(sentences[i], reading) || (agreed && reading.Chance(Sense::kForget) == best)) {
      absl::StrAppend(&asked, Plain(sentences[i]), "\n");
    } else if (reading.Is(Sense::kRecall) || (reading.MayBe(Sense::kRecall) && reading.Is(Sense::kQuestion))) {
      absl::StrAppend(&recalled, Plain(sentences[i]), "\n");
    } else if (!reading.Is(Sense::kSmallTalk)) {
      absl::StrAppend(&rest, Plain(sentences[i]), "\n");
      // "Don't save this. I failed my exam."
      const bool follows = !asked.empty() && !HasCue(sentences[i], Cue::kPointer);
      is_news |= reading.Is(Sense::kLasting) || (follows && (reading.Is(Sense::kStory) || reading.Is(Sense::kSelf)));
    }
  }
  if (asked.empty()) return std::nullopt;
  forgetting.sure = agreed || best >= kClear;
  // "You know that scare I had? Forget it."
  forgetting.looks_back = !recalled.empty() || Reading::OfMessage(asked).MayBe(Sense::kRecall);
  asked = recalled + asked;
  forgetting.points = HasCue(asked, Cue::kPointer);
  const size_t told = Terms(SubjectIn(rest)).size();
  const size_t terms = Terms(SubjectIn(asked)).size();
  forgetting.tells = told > kLongestReason || (told >= kLeastTold && (is_news || HasCue(rest, Cue::kFigure))) ||
                     (!forgetting.looks_back && terms > kLongestName && HasCue(asked, Cue::kFigure));
  // "That business with the clinic. Drop it."
  forgetting.subject = SubjectIn(terms == 0 && !forgetting.tells ? rest : asked);
  forgetting.names =
      !forgetting.points && !forgetting.subject.empty() && Terms(forgetting.subject).size() <= kLongestName;
  if (HasCue(Plain(message), Cue::kWhatComesNext) && !forgetting.tells) {
    forgetting.extent = Forgetting::Extent::kWhatComesNext;
  } else if (terms <= 1 && HasCue(asked, Cue::kThisConversation)) {
    forgetting.extent = Forgetting::Extent::kConversation;
  } else if (terms == 0 && HasCue(asked, Cue::kAllAboutMe)) {
    forgetting.extent = Forgetting::Extent::kEverything;
  }
  return forgetting;
}

}  // namespace contextd
