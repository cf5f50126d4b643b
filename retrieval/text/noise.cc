#include "retrieval/text/noise.h"

#include <re2/re2.h>

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/unicode.h"
#include "retrieval/text/cues.h"

namespace contextd {
namespace {

// No word has a letter this many times running. A run is cut to two, which "goooood" needs.
constexpr size_t kRun = 4;

bool IsFace(char32_t c) { return (c >= 0x1F600 && c <= 0x1F64F) || c == U'👍' || c == U'🤣' || c == U'🔥'; }

bool MayBeCut(char32_t c) {
  return IsFace(c) || (IsHan(c) && std::u32string_view(U"〇零一二两三四五六七八九十百千万亿幺不没别无非").find(c) ==
                                       std::u32string_view::npos);
}

std::string CutRuns(absl::string_view text, bool letters) {
  std::string out;
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    const char32_t character = NextCharacter(text, at);
    const absl::string_view one = text.substr(start, at - start);
    while (absl::StartsWith(text.substr(at), one)) at += one.size();
    const bool cut = at - start >= kRun * one.size() && (letters ? absl::ascii_islower(one[0]) : MayBeCut(character));
    absl::StrAppend(&out, text.substr(start, cut ? 2 * one.size() : at - start));
  }
  return out;
}

// A word, and not a name in a program, a hash, a base sequence or a drawn-out "no".
bool IsPlainWord(absl::string_view token) {
  static const LazyRE2 kWord = {R"([A-Za-z][a-z]+[.,!?]*)"};
  static const LazyRE2 kOther = {R"((?i)(?:[a-f]+|[acgtu]+|[ivxlcdm]+|n+o+(?:t+|p+e+)?|n+e+v+e+r+)\W*)"};
  const re2::StringPiece piece(token.data(), token.size());
  return RE2::FullMatch(piece, *kWord) && !RE2::FullMatch(piece, *kOther);
}

std::string FilterProse(absl::string_view prose) {
  const std::string plain = DropFiller(std::string(prose));
  std::vector<std::string> tokens;
  for (const absl::string_view token : absl::StrSplit(plain, ' ')) tokens.push_back(CutRuns(token, IsPlainWord(token)));
  return absl::StrJoin(tokens, " ");
}

std::string WithoutTracking(absl::string_view link) {
  const size_t fragment = std::min(link.find('#'), link.size());
  const size_t query = link.substr(0, fragment).find('?');
  if (query == absl::string_view::npos) return std::string(link);
  std::vector<absl::string_view> parameters = absl::StrSplit(link.substr(query + 1, fragment - query - 1), '&');
  std::erase_if(parameters, [](absl::string_view each) { return HasCue(each, Cue::kTrackingParameter); });
  return absl::StrCat(link.substr(0, query), parameters.empty() ? "" : "?", absl::StrJoin(parameters, "&"),
                      link.substr(fragment));
}

// For lines that are not code.
std::string FilterLines(absl::string_view text) {
  static const LazyRE2 kKept = {
      R"re(`[^`\n]+`|"[^"\n]*"|“[^“”\n]*”|「[^「」\n]*」|《[^《》\n]*》|\B'[^'\n]+'\B|https?://[!#-;=?-~]*[\w/=#%-])re"};
  std::string out;
  size_t at = 0;
  for (re2::StringPiece kept; kKept->Match({text.data(), text.size()}, at, text.size(), RE2::UNANCHORED, &kept, 1);) {
    const absl::string_view found(kept.data(), kept.size());
    const size_t start = found.data() - text.data();
    absl::StrAppend(&out, FilterProse(text.substr(at, start - at)),
                    found[0] == 'h' ? WithoutTracking(found) : std::string(found));
    at = start + found.size();
  }
  return out + FilterProse(text.substr(at));
}

}  // namespace

std::string FilterNoise(absl::string_view text) {
  std::string out;
  std::string prose;
  bool fenced = false;
  for (absl::string_view rest = text; !rest.empty();) {
    const absl::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    const size_t fences = std::vector<absl::string_view>(absl::StrSplit(line, "```")).size() - 1;
    if (fenced || fences > 0 || HasCue(line, Cue::kCode)) {
      absl::StrAppend(&out, FilterLines(std::exchange(prose, "")), line);
    } else {
      absl::StrAppend(&prose, line);
    }
    fenced ^= fences % 2 == 1;
  }
  out += FilterLines(prose);
  return absl::StripAsciiWhitespace(out).empty() ? std::string(text) : out;
}

}  // namespace contextd
