#include "retrieval/meaning/requests.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/sentences.h"
#include "retrieval/text/terms.h"

namespace contextd {
namespace {

constexpr size_t kLongestSplit = 2048;
// With fewer terms, a request is part of the one beside it: "can you check?", "find and book a room".
constexpr size_t kLeastTerms = 2;

bool IsRequest(absl::string_view text) { return Reading(text).Asks() && Terms(text).size() >= kLeastTerms; }

std::vector<absl::string_view> SplitSentence(absl::string_view sentence) {
  if (HasCue(sentence, Cue::kCondition) || absl::StrContains(sentence, '"') || absl::StrContains(sentence, "“"))
    return {sentence};
  std::vector<absl::string_view> pieces;
  for (size_t from = 0;;) {
    const absl::string_view joiner = FindCue(sentence, Cue::kJoiner, from);
    if (joiner.empty()) break;
    const absl::string_view left = sentence.substr(0, joiner.data() - sentence.data());
    from = left.size() + joiner.size();
    const absl::string_view right = sentence.substr(from);
    // "Don't cancel it and refund me" negates both halves.
    const bool negated = HasCue(left, Cue::kNegation) && !Reading(left).Is(Sense::kQuestion);
    // What follows a cut is known to open as a request.
    const bool asks = pieces.empty() ? IsRequest(left) : Terms(left).size() >= kLeastTerms;
    if (negated || !asks || !IsRequest(right)) continue;
    pieces.push_back(left);
    sentence = right;
    from = 0;
  }
  pieces.push_back(sentence);
  return pieces;
}

}  // namespace

std::vector<absl::string_view> SplitRequests(absl::string_view text) {
  const auto is_code = [](absl::string_view line) { return HasCue(line, Cue::kCode); };
  if (text.size() > kLongestSplit || absl::StrContains(text, '`') || std::ranges::any_of(Lines(text), is_code))
    return {text};
  std::vector<absl::string_view> requests;
  absl::string_view opening;  // What has been said towards the next request.
  for (const absl::string_view sentence : Sentences(text)) {
    const size_t joiner = FindCue(sentence, Cue::kLeadingJoiner).size();
    for (const absl::string_view piece : SplitSentence(sentence.substr(joiner))) {
      const bool depends = HasCue(piece, Cue::kCondition) && joiner == 0 && !requests.empty();
      if (IsRequest(piece) && !depends) {
        requests.push_back(opening.empty() ? piece : Spanning(std::exchange(opening, {}), piece));
      } else if (requests.empty() || joiner > 0 || !opening.empty()) {
        opening = opening.empty() ? piece : Spanning(opening, piece);
      } else {
        requests.back() = Spanning(requests.back(), piece);
      }
    }
  }
  if (requests.size() < 2) return {text};
  if (!opening.empty()) requests.back() = Spanning(requests.back(), opening);
  return requests;
}

}  // namespace contextd
