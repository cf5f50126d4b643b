#include "retrieval/text/sentences.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/matches.h"
#include "base/unicode.h"
#include "re2/re2.h"

namespace contextd {
namespace {

bool IsFullWidthStop(char32_t c) { return c == U'。' || c == U'！' || c == U'？'; }
bool IsStop(char32_t c) { return c == '.' || c == '!' || c == '?' || IsFullWidthStop(c); }
bool IsCloser(char32_t c) { return std::u32string_view(U"\"')*”’）」』").find(c) != std::u32string_view::npos; }

// Whether a full stop after `before` belongs to an initial, a title or a list number.
bool EndsInAbbreviation(absl::string_view before) {
  static constexpr auto kKnown = std::to_array<absl::string_view>({"mr", "mrs", "ms", "dr", "prof", "st", "vs", "mt"});
  size_t start = before.size();
  while (start > 0 && absl::ascii_isalnum(before[start - 1])) --start;
  const absl::string_view word = before.substr(start);
  if (word.empty()) return false;
  if (absl::ascii_isdigit(word[0])) return start == 0 && word.size() <= 2;
  if (word.size() == 1) return start == 0 || before[start - 1] == ' ' || before[start - 1] == '.';
  return std::ranges::any_of(kKnown, [&](absl::string_view known) { return absl::EqualsIgnoreCase(word, known); });
}

// A sentence seldom opens with a figure, or ends in a word of a few letters before one: "approx. 300", "no. 5".
bool LeadsToFigure(absl::string_view before, absl::string_view after) {
  static const LazyRE2 kFigure = {R"(^ [$€£¥#~]?\d)"};
  static const LazyRE2 kListNumber = {R"(^ \d{1,2}[.)] )"};
  constexpr size_t kLongest = 6;
  size_t start = before.size();
  while (start > 0 && absl::ascii_isalpha(before[start - 1])) --start;
  const size_t letters = before.size() - start;
  after = Prefix(after, 2 * kLongest);
  return letters > 0 && letters <= kLongest && Matches(after, kFigure) && !Matches(after, kListNumber);
}

// The length of the sentence that `text` starts with.
size_t SentenceLength(absl::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const size_t stop_at = at;
    const char32_t stop = NextCharacter(text, at);
    if (stop == '\n') return at;
    if (!IsStop(stop)) continue;
    char32_t next = ' ';
    for (size_t ahead = at; ahead < text.size(); at = ahead, next = ' ') {
      next = NextCharacter(text, ahead);
      if (!IsStop(next) && !IsCloser(next)) break;
    }
    const bool gap = next <= ' ' || (stop != '.' && IsHan(next));
    const absl::string_view before = text.substr(0, stop_at);
    if (IsFullWidthStop(stop) || (gap && stop != '.')) return at;
    if (gap && !EndsInAbbreviation(before) && !LeadsToFigure(before, text.substr(stop_at + 1))) return at;
  }
  return text.size();
}

}  // namespace

std::vector<absl::string_view> Sentences(absl::string_view text) {
  std::vector<absl::string_view> sentences;
  while (!(text = absl::StripLeadingAsciiWhitespace(text)).empty()) {
    const size_t length = SentenceLength(text);
    sentences.push_back(absl::StripTrailingAsciiWhitespace(text.substr(0, length)));
    text.remove_prefix(length);
  }
  return sentences;
}

std::vector<absl::string_view> Chunks(absl::string_view text, int max_tokens, const TokenCounter& counter) {
  std::vector<absl::string_view> chunks;
  int room = 0;  // Left in the last chunk.
  for (absl::string_view sentence : Sentences(text)) {
    while (!sentence.empty()) {
      // A token is rarely under a byte or over eight, so a window of this size is measured once or twice.
      absl::string_view piece = Prefix(sentence, std::max<size_t>(size_t{8} * max_tokens, 4));
      int tokens = counter.Count(piece);
      while (tokens > max_tokens && piece.size() >= 8) {
        piece = Prefix(piece, std::max<size_t>(piece.size() * max_tokens / (tokens + 1), 4));
        tokens = counter.Count(piece);
      }
      if (const size_t space = piece.rfind(' ');
          piece.size() < sentence.size() && space != absl::string_view::npos && space > piece.size() / 2) {
        piece = piece.substr(0, space);
      }
      if (tokens <= room) {
        chunks.back() = Spanning(chunks.back(), piece);
        room -= tokens;
      } else {
        chunks.push_back(piece);
        room = max_tokens - tokens;
      }
      sentence = absl::StripLeadingAsciiWhitespace(sentence.substr(piece.size()));
    }
  }
  return chunks;
}

std::vector<absl::string_view> EvenChunks(const std::vector<absl::string_view>& pieces, int min_tokens, int max_tokens,
                                          const TokenCounter& counter) {
  std::vector<std::pair<absl::string_view, int>> sentences;
  int left = 0;
  for (const absl::string_view piece : pieces) {
    // With the space before it, so that the counts add up.
    const absl::string_view before = sentences.empty() ? piece.substr(0, 0) : sentences.back().first;
    left += sentences.emplace_back(piece, counter.Count(Spanning(before, piece).substr(before.size()))).second;
  }
  std::vector<absl::string_view> chunks;
  int size = 0;
  int target = 0;
  for (const auto& [sentence, tokens] : sentences) {
    if (size + tokens <= max_tokens && size + (tokens / 2) < target) {
      chunks.back() = Spanning(chunks.back(), sentence);
      size += tokens;
    } else {
      // What is left is shared out again, which keeps the last chunk from being a scrap.
      const int fewest = (left + max_tokens - 1) / max_tokens;
      target = left / std::max({fewest, 2 * left / (min_tokens + max_tokens), 1});
      chunks.push_back(sentence);
      size = tokens;
    }
    left -= tokens;
  }
  return chunks;
}

std::vector<absl::string_view> Lines(absl::string_view text) {
  if (text.empty()) return {};
  return absl::StrSplit(absl::StripSuffix(text, "\n"), '\n');
}

}  // namespace contextd
