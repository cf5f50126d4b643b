#include "retrieval/meaning/features.h"

#include <unicode/uchar.h>

#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/unicode.h"
#include "re2/re2.h"

namespace contextd {
namespace {

constexpr size_t kOpeningBytes = 500;
constexpr size_t kEndingBytes = 200;
// So many words at each end count as being there.
constexpr size_t kNearEnd = 3;
// A longer word also counts by its first and its last letters, which stand in for its stem and its inflection.
constexpr size_t kStem = 4;

// Words in lower case, Han characters and signs, between "^" and "$". Every figure is "0".
std::vector<std::string> WordsOf(absl::string_view sentence) {
  // What is quoted is not what the speaker does.
  static const LazyRE2 kQuotation = {R"((.)(?:"[^"]*"|“[^”]*”|「[^」]*」|`[^`]+`))"};
  const absl::string_view opening = Prefix(sentence, kOpeningBytes);
  const size_t ending = CharacterStart(sentence, sentence.size() - std::min(sentence.size(), kEndingBytes));
  std::string text = FoldCase(absl::StrCat(opening, sentence.substr(std::max(ending, opening.size()))));
  if (text.find_first_of("\"`\xE2\xE3") != std::string::npos) RE2::GlobalReplace(&text, *kQuotation, R"(\1")");
  std::vector<std::string> words = {"^"};
  bool in_word = false;
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    const char32_t character = NextCharacter(text, at);
    const absl::string_view bytes = absl::string_view(text).substr(start, at - start);
    if (character == '\'' || character == U'’') continue;
    const bool han = IsHan(character);
    const bool letter = !han && u_isalnum(static_cast<UChar32>(character)) != 0;
    if (letter && in_word) {
      if (words.back() != "0") absl::StrAppend(&words.back(), bytes);
    } else if (han) {
      words.push_back(Simplified(bytes));
    } else if (character > ' ' && u_isUWhiteSpace(static_cast<UChar32>(character)) == 0) {
      words.emplace_back(absl::ascii_isdigit(bytes[0]) ? "0" : character == U'。' ? "." : bytes);
    }
    in_word = letter;
  }
  words.emplace_back("$");
  return words;
}

}  // namespace

void ForEachFeature(absl::string_view sentence, absl::FunctionRef<void(absl::string_view)> visit) {
  std::vector<std::string> words = WordsOf(sentence);
  std::string feature;
  const auto add = [&](const auto&... parts) {
    feature.clear();
    (feature.append(std::string_view(parts)), ...);
    visit(feature);
  };
  // People leave the full stop out at will, so it must not hide the last word.
  if (words[words.size() - 2] == ".") {
    words.erase(words.end() - 2);
    visit("stop=1");
  }
  visit(absl::StrCat("length=", std::bit_width(words.size() - 2)));
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    const std::string& word = words[i];
    add(word, " ", words[i + 1]);
    if (i == 0) continue;
    size_t at = 0;
    add(u_isalnum(static_cast<UChar32>(NextCharacter(word, at))) != 0 ? " " : "", word);
    add(words[i - 1], " ", word, " ", words[i + 1]);
    add(words[i - 1], " _ ", words[i + 1]);
    if (i <= kNearEnd) add("<", word);
    if (i + 1 + kNearEnd >= words.size()) add(">", word);
    if (word.size() <= kStem || !std::ranges::all_of(word, absl::ascii_isalpha)) continue;
    add(word.substr(0, kStem), "-");
    for (const size_t letters : {2, 3}) add("-", word.substr(word.size() - letters));
  }
}

}  // namespace contextd
