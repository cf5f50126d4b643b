#include "retrieval/same_question.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_replace.h"
#include "base/unicode.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/terms.h"

namespace contextd {
namespace {

constexpr float kSameMeaning = 0.93F;
// Shorter questions leave their subject to the conversation: "what is the price?".
constexpr int kLeastWords = 3;
constexpr int kLeastCharacters = 6;

// Whether the words, given as their places in the other question, have swapped in a way that changes who does what.
// Moving one phrase past another is harmless.
bool Swaps(const std::vector<int>& places) {
  int highest = -1;
  int highest_out_of_place = -1;
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i] < highest_out_of_place) return true;  // Three in reverse order.
    const bool pair = i + 1 < places.size() && places[i] == places[i + 1] + 1;
    if (pair) return true;  // As "chocolate milk".
    (places[i] > highest ? highest : highest_out_of_place) = places[i];
  }
  return false;
}

}  // namespace

Asked::Asked(absl::string_view text) : text_(text) {
  static const LazyRE2 kName = {R"([^\s.!?][ ("'“‘]+(\p{Lu}[\pL\d]*(?: \p{Lu}[\pL\d]*)*))"};
  // Signs and operators are words, or "2+2" would be "2*2" and "C++" would be "C".
  static const LazyRE2 kWord = {
      R"((\p{Han}|(?:\B\.)?\p{Nd}+(?:[.,:]\p{Nd}+)*|[^\p{Han}\PL]\pM*(?:[^\p{Han}\PL]\pM*|\d)*|-\d+|[\pS#%*/&]|!=))"};
  // In a formula, so are brackets.
  static const LazyRE2 kFormula = {R"([\d)] ?[-+*/×÷^] ?[\d(])"};
  static const LazyRE2 kLetters = {R"([\pL\pM]+)"};
  absl::flat_hash_set<std::string> names;
  std::string found;
  for (re2::StringPiece rest(text_); RE2::FindAndConsume(&rest, *kName, &found);) {
    const std::string folded = FoldCase(found);
    std::string name;
    for (re2::StringPiece parts(folded); RE2::FindAndConsume(&parts, *kWord, &name);) names.insert(name);
  }
  names.erase("i");

  std::string plain = RewordQuestion(absl::StrReplaceAll(FoldCase(text), {{"’", "'"}}));
  if (RE2::PartialMatch(plain, *kFormula)) absl::StrReplaceAll({{"(", "<"}, {")", ">"}}, &plain);
  for (re2::StringPiece rest(plain); RE2::FindAndConsume(&rest, *kWord, &found);) {
    const bool name = names.contains(found);
    if (!name && IsListed(found, WordList::kFiller)) continue;
    words_.push_back({Stem(found), name || HasHan(found) || IsListed(found, WordList::kDecisive) ||
                                       !RE2::FullMatch(found, *kLetters)});
  }
}

bool Asked::IsSameAs(const Asked& other, Comparer compare) const {
  if (size() < other.size()) return other.IsSameAs(*this, compare);
  if (other.words_.empty()) return text_ == other.text_;
  if (size() - other.size() > kMostExtraWords) return false;

  std::vector<bool> taken(words_.size());
  std::vector<int> places;
  for (const Word& word : other.words_) {
    int place = 0;
    while (place < size() && (taken[place] || words_[place].stem != word.stem)) ++place;
    if (place == size()) return false;
    taken[place] = true;
    places.push_back(place);
  }
  if (Swaps(places)) return false;
  if (size() == other.size()) return true;

  for (int place = 0; place < size(); ++place) {
    if (!taken[place] && words_[place].decisive) return false;
  }
  return compare(text_, other.text_).value_or(0) >= kSameMeaning;
}

bool StandsAlone(absl::string_view question) {
  const Reading reading = Reading::OfMessage(question);
  return !HasCue(question, Cue::kPointer) && !reading.MayBe(Sense::kLeans) && !reading.MayBe(Sense::kRecall) &&
         !reading.Is(Sense::kSmallTalk) &&
         Asked(question).size() >= (HasHan(question) ? kLeastCharacters : kLeastWords);
}

}  // namespace contextd
