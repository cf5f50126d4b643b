#include "retrieval/text/terms.h"

#include <libstemmer.h>
#include <unicode/brkiter.h>
#include <unicode/uchar.h>

#include <algorithm>
#include <memory>
#include <string>

#include "base/fingerprint.h"
#include "base/unicode.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

// Longer runs are segmented in pieces, which bounds the segmenter's memory.
constexpr size_t kLongestRun = 3000;

// Japanese kana and Thai are written without spaces too.
enum class Kind : uint8_t { kGap, kLetter, kHan, kUnspaced };

Kind KindOf(char32_t character) {
  if (IsHan(character)) return Kind::kHan;
  if ((character >= U'ぁ' && character <= U'ー' && character != U'・') || (character >= U'ก' && character <= U'๎'))
    return Kind::kUnspaced;
  const uint32_t category = U_GET_GC_MASK(static_cast<UChar32>(character));
  return (category & (U_GC_L_MASK | U_GC_N_MASK | U_GC_MC_MASK | U_GC_MN_MASK)) != 0 ? Kind::kLetter : Kind::kGap;
}

void AddWord(absl::string_view word, std::vector<Term>& terms) {
  if (!IsListed(word, WordList::kStop)) terms.push_back(Fingerprint(Stem(word)));
}

// Splits a run of Han characters into words. The views point into `run`.
std::vector<absl::string_view> ChineseWords(absl::string_view run) {
  UErrorCode error = U_ZERO_ERROR;
  thread_local const std::unique_ptr<icu::BreakIterator> breaks(
      icu::BreakIterator::createWordInstance(icu::Locale::getChinese(), error));
  const icu::LocalUTextPointer text(utext_openUTF8(nullptr, run.data(), std::ssize(run), &error));
  breaks->setText(text.getAlias(), error);
  std::vector<absl::string_view> words;
  for (int32_t start = breaks->first(), end = 0; (end = breaks->next()) != icu::BreakIterator::DONE; start = end) {
    words.push_back(run.substr(start, end - start));
  }
  return words;
}

// A short word in hiragana is a particle or an ending.
void AddUnspaced(absl::string_view run, std::vector<Term>& terms) {
  constexpr size_t kLongestParticle = 3;
  for (const absl::string_view word : ChineseWords(run)) {
    size_t at = 0;
    const char32_t first = NextCharacter(word, at);
    if (first < U'ぁ' || first > U'ゟ' || CountCharacters(word) > kLongestParticle) terms.push_back(Fingerprint(word));
  }
}

void AddChinese(absl::string_view run, Grain grain, std::vector<Term>& terms) {
  absl::string_view previous;  // The last character, unless a stop word came since.
  for (const absl::string_view word : ChineseWords(run)) {
    if (IsListed(word, WordList::kStop)) {
      previous = {};
      continue;
    }
    if (CountCharacters(word) != 2) terms.push_back(Fingerprint(word));  // Else it is one of the pairs.
    for (size_t at = 0; at < word.size();) {
      const size_t start = at;
      NextCharacter(word, at);
      const absl::string_view character = word.substr(start, at - start);
      if (!previous.empty()) terms.push_back(Fingerprint(Spanning(previous, character)));
      if (grain == Grain::kCharacters) terms.push_back(Fingerprint(character, 1));
      previous = character;
    }
  }
}

}  // namespace

std::string Stem(absl::string_view word) {
  using Stemmer = std::unique_ptr<sb_stemmer, void (*)(sb_stemmer*)>;
  thread_local const Stemmer english(sb_stemmer_new("english", "UTF_8"), sb_stemmer_delete);
  thread_local const Stemmer russian(sb_stemmer_new("russian", "UTF_8"), sb_stemmer_delete);
  const bool cyrillic = word.size() > 1 && (word[0] == '\xD0' || word[0] == '\xD1');
  const Stemmer& stemmer = cyrillic ? russian : english;
  const sb_symbol* stem =
      sb_stemmer_stem(stemmer.get(), reinterpret_cast<const sb_symbol*>(word.data()), static_cast<int>(word.size()));
  return {reinterpret_cast<const char*>(stem), static_cast<size_t>(sb_stemmer_length(stemmer.get()))};
}

std::vector<Term> Terms(absl::string_view text, Grain grain) {
  const std::string folded = FoldCase(text);
  std::vector<Term> terms;
  size_t start = 0;
  Kind kind = Kind::kGap;
  const auto end_run = [&](size_t end) {
    const absl::string_view run = absl::string_view(folded).substr(start, end - start);
    if (kind == Kind::kLetter) AddWord(run, terms);
    if (kind == Kind::kHan) AddChinese(Simplified(run), grain, terms);
    if (kind == Kind::kUnspaced) AddUnspaced(run, terms);
    start = end;
  };
  for (size_t at = 0; at < folded.size();) {
    const size_t here = at;
    const Kind next = KindOf(NextCharacter(folded, at));
    if (next != kind || here - start >= kLongestRun) end_run(here);
    kind = next;
  }
  end_run(folded.size());
  return terms;
}

std::vector<Term> Distinct(std::vector<Term> terms) {
  std::ranges::sort(terms);
  terms.erase(std::ranges::unique(terms).begin(), terms.end());
  return terms;
}

int Shared(const std::vector<Term>& a, const std::vector<Term>& b) {
  return static_cast<int>(std::ranges::count_if(a, [&](Term term) { return std::ranges::binary_search(b, term); }));
}

}  // namespace contextd
