#include "service/audit/phrase.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/unicode.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

constexpr size_t kAroundBytes = 80;
constexpr absl::string_view kNumber = R"( *\d+(?:→|\t))";
constexpr const char* kBetween = " \t\r\n\"\\,{}[]";

std::string WordsOf(absl::string_view phrase) {
  static const RE2 kNumbered(absl::StrCat("(?m)^", kNumber));
  std::string plain(phrase);
  RE2::GlobalReplace(&plain, kNumbered, " ");
  // A phrase of nothing else is taken as it is.
  if (plain.find_first_not_of(kBetween) == std::string::npos)
    return RE2::QuoteMeta(std::string(absl::StripAsciiWhitespace(phrase)));
  const std::string gap = absl::StrCat(R"((?:\n)", kNumber, R"(|\\[nt]|[\s"\\,{}\[\]]))");
  std::string pattern;
  char last = 0;
  for (size_t at = 0, end = 0; (at = plain.find_first_not_of(kBetween, end)) != std::string::npos;
       last = plain[end - 1]) {
    end = plain[at] == ':' ? at + 1 : std::min({plain.find_first_of(kBetween, at), plain.find(':', at), plain.size()});
    // "1, 2" is not "12".
    const bool apart = absl::ascii_isalnum(last) && absl::ascii_isalnum(plain[at]);
    absl::StrAppend(&pattern, last == 0 ? "" : gap + (apart ? "+" : "*"), RE2::QuoteMeta(plain.substr(at, end - at)));
  }
  return pattern;
}

std::string TablePattern(absl::string_view phrase) {
  static const LazyRE2 kMember = {R"re(\s*"?([\w -]+)"?\s*:\s*([^:]+))re"};
  std::string key;
  std::string value;
  if (!RE2::FullMatch(std::string(phrase), *kMember, &key, &value)) return R"([^\s\S])";
  return absl::StrCat(R"((?i)\((?:[^()\n]*, )?)", WordsOf(key), R"((?:, [^()\n]*)?\): [^\n]*?[( "]()", WordsOf(value),
                      R"re()[,)"])re");
}

// Without their escapes.
std::optional<std::string> FindInStrings(const Phrase& phrase, const Json& json) {
  std::optional<std::string> found = json.is_string() ? phrase.Find(json.text) : std::nullopt;
  for (const Json& item : json.items) found = found ? found : FindInStrings(phrase, item);
  return found;
}

}  // namespace

Phrase::Phrase(absl::string_view phrase)
    : pattern_(absl::StrCat("(?i)(", WordsOf(phrase), ")")), in_table_(TablePattern(phrase)) {}

std::optional<std::string> Phrase::Find(absl::string_view text) const {
  re2::StringPiece match;
  if (RE2::PartialMatch({text.data(), text.size()}, pattern_, &match) ||
      RE2::PartialMatch({text.data(), text.size()}, in_table_, &match)) {
    const size_t offset = match.data() - text.data();
    const size_t start = CharacterStart(text, offset - std::min(offset, kAroundBytes));
    const absl::string_view near = Prefix(text.substr(start), offset - start + match.size() + kAroundBytes);
    return absl::StrCat(start > 0 ? "…" : "", OneLine(near), near.end() < text.end() ? "…" : "");
  }
  if (!absl::StartsWith(text, "{") && !absl::StartsWith(text, "[")) return std::nullopt;
  const Json json = Json::Parse(text).value_or(Json{});
  if (json.is_null()) return std::nullopt;
  const std::optional<std::string> found = FindInStrings(*this, json);
  const std::string plain = json.Dump();
  return found || plain == text ? found : Find(plain);
}

std::optional<std::string> Phrase::Find(const v1::Message& message) const {
  std::optional<std::string> found;
  for (const v1::Part& part : message.parts())
    found = found ? found : Find(part.has_text() ? part.text() : part.reasoning());
  for (const v1::ToolCall& call : message.tool_calls()) found = found ? found : Find(call.arguments_json());
  return found;
}

std::string Phrase::PathIn(const Json& json) const {
  for (const Json& item : json.items) {
    if (!Find(absl::StrCat(item.key, ": ", item.is_string() ? item.text : item.Dump()))) continue;
    const std::string rest = PathIn(item);
    return absl::StrCat(item.key, item.key.empty() || rest.empty() ? "" : ".", rest);
  }
  return "";
}

}  // namespace contextd
