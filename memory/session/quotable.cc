#include "memory/session/quotable.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/matches.h"
#include "memory/session/message.h"
#include "re2/re2.h"

namespace contextd {
namespace {

// How the name of a credential ends.
constexpr absl::string_view kNames =
    R"((?:pass(?:word|wd|phrase|code)|pwd|secret|(?:api|access|secret|private|signing|license|account)[ _-]?key|)"
    R"(token|authorization|cookie|credentials?|\bcv[vc]|密码|口令|密钥|秘钥|令牌))";
// A shorter value may well occur by chance.
constexpr size_t kShortestRemembered = 8;
constexpr size_t kMostRemembered = 64;

// Prose and programs use these names too, as in "the token: it expired" or "token = lexer.next()".
bool LooksAssigned(absl::string_view name, absl::string_view separator, absl::string_view value) {
  if (absl::StartsWith(value, "${") || absl::StartsWith(value, "$(")) return false;
  if (separator.find_first_of("\"'") != absl::string_view::npos) return true;
  if (absl::StrContains(value, '(') || absl::StartsWith(value, "$")) return false;
  const bool of_password = absl::StartsWith(absl::AsciiStrToLower(name), "pass") && absl::StrContains(separator, ':');
  return separator == "=" || value.size() >= 16 || (of_password && value.size() >= 6) ||
         (value.size() >= 4 && std::ranges::any_of(value, absl::ascii_isdigit));
}

// In source code a value is followed by punctuation, which a setting's is not.
bool IsVariable(absl::string_view separator, absl::string_view value, absl::string_view after) {
  return separator.find_first_of("\"'") == absl::string_view::npos && !separator.empty() &&
         std::ranges::none_of(value, absl::ascii_isdigit) && after.find_first_of(",;)}") == 0;
}

// The size of the text up to the closing quote, if the separator ends in an opening one. Otherwise 0.
size_t QuotedSize(absl::string_view separator, absl::string_view rest) {
  constexpr size_t kLongestQuoted = 200;
  if (!absl::EndsWith(separator, "\"") && !absl::EndsWith(separator, "'")) return 0;
  rest = rest.substr(0, kLongestQuoted);
  const size_t end = rest.substr(0, rest.find('\n')).find(separator.back());
  return end == absl::string_view::npos || end == 0 ? 0 : end - (rest[end - 1] == '\\' ? 1 : 0);
}

bool PassesLuhn(absl::string_view number) {
  int sum = 0;
  int place = 0;
  for (size_t at = number.size(); at-- > 0;) {
    if (!absl::ascii_isdigit(number[at])) continue;
    const int value = (number[at] - '0') * (1 + (place++ % 2));
    sum += (value / 10) + (value % 10);
  }
  return sum % 10 == 0;
}

constexpr absl::string_view kShapes =
#include "memory/session/secret_shapes.txt.inc"
    ;

// Any of them, with the rest of its word.
const RE2& KnownShapes() {
  static const RE2* const kAny = [] {
    std::vector<absl::string_view> shapes = absl::StrSplit(kShapes, '\n', absl::SkipEmpty());
    std::erase_if(shapes, [](absl::string_view line) { return line.front() == '#'; });
    RE2::Options options(RE2::Latin1);
    options.set_never_capture(true);
    options.set_longest_match(true);
    options.set_max_mem(32 << 20);
    return new RE2(absl::StrCat("(?:(?:", absl::StrJoin(shapes, ")|(?:"), R"())[\w-]*)"), options);
  }();
  return *kAny;
}

}  // namespace

std::string WithoutCardNumbers(absl::string_view text) {
  static const LazyRE2 kNumber = {R"(\b([2-6]\d{3}(?:[ -]?\d){11,15})\b)"};
  static const LazyRE2 kCard = {R"((?i)\b(?:card|visa|mastercard|amex)\b|卡)"};
  std::string kept;
  absl::string_view rest = text;
  for (re2::StringPiece found; RE2::PartialMatch({rest.data(), rest.size()}, *kNumber, &found);) {
    const absl::string_view number(found.data(), found.size());
    // One in ten of other numbers passes the check too.
    const bool is_card = PassesLuhn(number) && (!absl::ascii_isdigit(number[4]) || Matches(text, kCard));
    absl::StrAppend(&kept, rest.substr(0, number.data() - rest.data()), is_card ? kWithheld : number);
    rest.remove_prefix(number.end() - rest.begin());
  }
  return absl::StrCat(kept, rest);
}

std::string WithoutThinking(std::string text) {
  // Some chat templates write the opening tag themselves, and a reply that was cut off has no closing one.
  static const LazyRE2 kBlock = {R"((?s)<think(?:ing)?>.*?(?:</think(?:ing)?>|$))"};
  static const LazyRE2 kUnopened = {R"((?s)^.*</think(?:ing)?>)"};
  if (!absl::StrContains(text, "<think") && !absl::StrContains(text, "</think")) return text;
  RE2::GlobalReplace(&text, *kBlock, "");
  RE2::Replace(&text, *kUnopened, "");
  return text;
}

bool NamesCredential(absl::string_view name) {
  static const RE2 kName(absl::StrCat("(?i)", kNames, "(?:s?_?(?:value|hash|string))?$|^(?:secrets|passwords|pin)$"));
  static const LazyRE2 kPaging = {"(?i)(?:page|next|cursor|continuation)[ _-]?token$"};
  return Matches(name, kName) && !Matches(name, kPaging);
}

void CredentialFilter::Remember(absl::string_view value) {
  if (value.size() >= kShortestRemembered && values_.size() < kMostRemembered &&
      std::ranges::any_of(value, absl::ascii_isdigit)) {
    values_.emplace(value);
  }
}

std::string CredentialFilter::FilterAs(absl::string_view text, Source source) {
  // The groups are a name, what follows it, and the value; or else a bearer's token; or else a URL's password.
  static const RE2 kField(
      absl::StrCat("(?i)(", kNames, R"re()(\\?["'*`]* *(?:[:=]|：|是| is )[ *`]*\\?["']?))re",
                   R"re((?:(?:bearer|basic|token) )?([!#-&(-+\--:<-Z^_a-z|~][!#-&(-+\--:<-Z^_a-{|~]*))re",
                   R"re(|\bbearer +([\w.~+/=-]{8,})|://[^\s:/@]+:([^\s/@]+)@)re"));
  std::string filtered;
  std::array<re2::StringPiece, 6> groups;
  while (kField.Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, groups.data(), groups.size())) {
    const auto group = [&](size_t i) { return absl::string_view(groups[i].data(), groups[i].size()); };
    absl::string_view value = absl::StripSuffix(group(!group(3).empty() ? 3 : (group(4).empty() ? 5 : 4)), ".");
    const size_t start = value.data() - text.data();
    if (const size_t quoted = QuotedSize(group(2), text.substr(start)); quoted > value.size())
      value = text.substr(start, quoted);
    // A connection string's settings are joined by semicolons.
    const bool is_setting = group(2) == "=" && group(1).data() > text.data() && group(1).data()[-1] == ';';
    const bool variable =
        source == Source::kFile && !is_setting && IsVariable(group(2), value, text.substr(start + value.size()));
    const bool secret = !value.empty() && !variable && (!group(5).empty() || LooksAssigned(group(1), group(2), value));
    absl::StrAppend(&filtered, text.substr(0, start), secret ? kWithheld : value);
    if (secret) Remember(value);
    text.remove_prefix(start + value.size());
  }
  absl::StrAppend(&filtered, text);
  RE2::GlobalReplace(&filtered, KnownShapes(), {kWithheld.data(), kWithheld.size()});
  for (const std::string& value : values_) absl::StrReplaceAll({{value, kWithheld}}, &filtered);
  return filtered;
}

std::string QuotableText(const v1::Message& message, CredentialFilter& credentials) {
  return credentials.Filter(message.role() == v1::ROLE_ASSISTANT ? WithoutThinking(TextOf(message)) : TextOf(message));
}

}  // namespace contextd
