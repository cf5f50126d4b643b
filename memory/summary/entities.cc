#include "memory/summary/entities.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/json.h"
#include "base/unicode.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/sentences.h"
#include "retrieval/text/terms.h"

namespace contextd {
namespace {

constexpr size_t kLongestValue = 100;
constexpr size_t kLongList = 4;
constexpr size_t kFieldsPerMessage = 200;
constexpr size_t kPlainResultBytes = 300;

#define MONTH \
  R"((?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b)"
#define NUMBER R"(\d+(?:[.,:/~-]\d+)*)"

// Dates and times, identifiers, then amounts with their units. Each is kept as it was written.
const LazyRE2 kFigure = {
    "("
    R"((?i:\b)" MONTH R"(\.? \d{1,2}(?:st|nd|rd|th)?\b(?:,? \d{4})?)"
    R"(|\b(?:the )?\d{1,2}(?:st|nd|rd|th)\b(?: of (?:)" MONTH R"(|(?:this|next) month))?)"
    R"(|\b(?:(?:this|next|last) )?(?:mon|tues|wednes|thurs|fri|satur|sun)day(?: (?:this|next) week)?)"
    R"(|\b(?:day after )?tomorrow|\b(?:later )?today|\btonight)"
    R"(|\b(?:(?:morning|afternoon|evening|night) |(?:half|quarter) (?:past|to) )?\d{1,2}(?::\d\d)?)"
    R"((?: o['"’]clock)?(?: ?[ap]m\b| in the (?:morning|afternoon|evening|night))|\b(?:morning|afternoon|evening) \d{1,2}(?::\d\d)?))"
    R"(|https?://[\w./?=&%#~+:@-]*[\w/]|[\w.+-]+@[\w-]+(?:\.[\w-]+)+|(?:[\w.~-]*/[\w.-]*\w){2,})"
    R"(|#?\b(?:[A-Za-z][A-Za-z-]*[\d_]|\d+[A-Za-z_]+\d|[A-Za-z][\w-]+[./][a-z])(?:[\w./-]*\w)?)"
    R"(|[$€£¥#+]?)" NUMBER
    R"((?:[A-Za-z]\w*|%| (?:percent|dollars|bucks|euros|people|(?:minute|hour|day|night|week|month|year|star|ticket|seat|room|bed)s?)\b)"
    R"(| ?(?:分钟|小时|公里|个月|[万亿]?[元块]|[年月]\d+[月日号](?:\d+[日号])?|[分天年月日号点人位个张间岁米万折%])(?:以[上下内]|左右)?)?)"
    R"(|(?:下下?|这|本)?(?:周|星期)[一二三四五六日天]|[明后]天)"
    ")"};

#define CAPITALISED R"(\p{Lu}[\p{Latin}\d'’&-]*)"
const LazyRE2 kName = {R"(((?:\b\d+ )?\b)" CAPITALISED R"((?:(?: (?:of the|of|the|de|la|&) |\. | ))" CAPITALISED ")*)"};
const LazyRE2 kQuoted = {R"(["“「《`]([^"“”「」《》`]{2,60})["”」》`])"};
// A run of Han characters, with the digits, Latin letters and the bracketed branch that a name may carry.
const LazyRE2 kHanRun = {
    R"(((?:\d{1,4}|[A-Za-z]{2,8})?[\p{Han}·]+(?:[A-Za-z]{2,8}\p{Han}+)?)([(（][^()（）]{1,20}[)）])?)"};

const LazyRE2 kStatedInEnglish = {
    R"(((?:[\w'’-]+ ){0,3}[A-Za-z][\w-]*)(?: (?:is|are|was|has been|should be)(?: now| actually| changed to| set to)?)"
    R"(| changed to|:| =) ["'`]?([$€£#]?\w(?:[\w@./:+-]*\w|,\d+)*(?: \p{Lu}[\w-]*| \d+\w*)*))"};
const LazyRE2 kStatedInChinese = {
    R"(([\p{Han}A-Za-z]{2,12}?) ?(?:改成了?|改为|换成了?|变成了|应该是|是|为|[：:=]) ?)"
    R"(([¥#]?\w(?:[\w@./:+-]*\w)?(?: ?[万亿]?[元块])?(?:[年月]\d+[月日号](?:\d+[日号])?|以[上下内])?))"};

absl::string_view View(re2::StringPiece piece) { return {piece.data(), piece.size()}; }

// Calls `each` with the first two groups of every match.
template <typename Each>
void ForEachMatch(absl::string_view text, const RE2& pattern, Each each) {
  std::array<re2::StringPiece, 3> groups;
  const int count = std::min(3, pattern.NumberOfCapturingGroups() + 1);
  for (size_t at = 0; pattern.Match({text.data(), text.size()}, at, text.size(), RE2::UNANCHORED, groups.data(), count);
       at = groups[0].end() - text.data()) {
    each(View(groups[1]), View(groups[2]));
  }
}

bool HasDigit(absl::string_view text) { return std::ranges::any_of(text, absl::ascii_isdigit); }

bool IsCommon(absl::string_view word) {
  const std::string lower = absl::StrReplaceAll(absl::AsciiStrToLower(word), {{"’", "'"}});
  const absl::string_view stem = absl::string_view(lower).substr(0, lower.find('\''));
  return IsListed(stem, WordList::kStop) || IsListed(stem, WordList::kNotNames);
}

// The words just before "is" that name the value: "order id" in "and my new order id".
std::string EnglishKey(absl::string_view before) {
  const std::vector<absl::string_view> words = absl::StrSplit(before, ' ');
  auto first = words.end();
  // A lone capital tells "service A" from "service B".
  const auto names = [](absl::string_view word) {
    return !IsCommon(word) || (word.size() == 1 && word != "I" && word != "a");
  };
  while (first != words.begin() && names(first[-1])) --first;
  std::string key = absl::AsciiStrToLower(absl::StrJoin(first, words.end(), " "));
  static const LazyRE2 kRevision = {R"(\b(?:new|correct|right|real|actual|actually|current|updated) )"};
  RE2::GlobalReplace(&key, *kRevision, "");
  return key;
}

std::string ChineseKey(absl::string_view before) {
  static const LazyRE2 kCore = {"新?的?(.+?)(?:现在|其实|已经?)?"};
  static const LazyRE2 kOwner = {"^.*(?:我们?的|您的|你的|正确的|其实|现在的?)(..)"};
  std::string rest(before);
  RE2::Replace(&rest, *kOwner, "\\1");
  std::string key;
  return RE2::FullMatch(rest, *kCore, &key) ? key : rest;
}

void NoteStatements(absl::string_view sentence, bool from_user, Notes& notes) {
  const auto add = [&](const std::string& key, absl::string_view value) {
    const bool exact = HasDigit(value) || absl::StrContains(value, '@') || absl::StrContains(value, '/') ||
                       (absl::ascii_isupper(value[0]) && !IsCommon(value));
    if (!exact || value.size() > kLongestValue || !HasCue(key, Cue::kKeyNoun)) return;
    notes.Add(storage::NOTE_KIND_STATED, from_user ? worth::kStated : worth::kIdentifier, value, key);
  };
  ForEachMatch(sentence, *kStatedInEnglish, [&](auto before, auto value) { add(EnglishKey(before), value); });
  if (!HasHan(sentence)) return;
  ForEachMatch(sentence, *kStatedInChinese, [&](auto before, auto value) {
    if (HasHan(before)) add(ChineseKey(before), value);
  });
}

void AddEnglishNames(absl::string_view sentence, std::vector<absl::string_view>& found) {
  ForEachMatch(sentence, *kName, [&](absl::string_view name, absl::string_view) {
    const std::pair<absl::string_view, absl::string_view> words = absl::StrSplit(name, absl::MaxSplits(' ', 1));
    if (name.data() == sentence.data() && IsCommon(words.first)) name = words.second;
    // A sentence's first word has its capital anyway.
    if (name.size() < 2 || IsCommon(name) || (name.data() == sentence.data() && words.second.empty())) return;
    found.push_back(name);
  });
}

// The segmenter joins some everyday characters into words of its own, such as 我想 and 请在.
bool IsEveryday(absl::string_view word) {
  bool all = true;
  for (size_t at = 0; all && at < word.size();) {
    const size_t start = at;
    NextCharacter(word, at);
    all = IsListed(word.substr(start, at - start), WordList::kEveryday);
  }
  return all || IsListed(word, WordList::kEveryday);
}

// Chinese has no capitals. A name is a stretch of uncommon words that ends the way names do.
void AddChineseNames(absl::string_view sentence, std::vector<absl::string_view>& found) {
  ForEachMatch(sentence, *kHanRun, [&](absl::string_view run, absl::string_view branch) {
    absl::string_view stretch;
    absl::string_view name;
    const auto close = [&] {
      if (!name.empty()) found.push_back(name);
      stretch = name = {};
    };
    for (const absl::string_view word : ChineseWords(run)) {
      if (IsEveryday(word)) {
        close();
        continue;
      }
      stretch = Spanning(stretch.empty() ? word : stretch, word);
      if (CountCharacters(stretch) >= 3 && HasCue(word, Cue::kNameEnding)) name = stretch;
    }
    if (!stretch.empty() && !branch.empty()) name = Spanning(stretch, branch);
    close();
  });
}

bool IsIdentifier(const Json& field, absl::string_view key) {
  static const LazyRE2 kIdKey = {"(?i)(?:id|number|code|path|url|key|号)s?$"};
  if (absl::StrContains(field.text, ' ')) return false;
  return RE2::PartialMatch({key.data(), key.size()}, *kIdKey) || (field.is_string() && HasDigit(field.text));
}

void NoteValue(const Json& value, absl::string_view key, int depth, bool listed, Notes& notes) {
  if (notes.notes.size() >= kFieldsPerMessage) return;
  for (const Json& item : value.items) {
    const bool row = value.is_array() && value.items.size() >= kLongList && !item.items.empty();
    NoteValue(item, value.is_object() ? item.key : key, depth + 1, listed || row, notes);
  }
  if (value.text.empty() || value.text.size() > kLongestValue || absl::StrContains(value.text, '\n')) return;
  const bool identifier = IsIdentifier(value, key);
  // A nested amount or flag says nothing once it is apart from its row.
  if (!identifier && !value.is_string() && depth > 1) return;
  const int worth =
      identifier ? (listed ? worth::kField : worth::kIdentifier) : (listed ? worth::kListed : worth::kField);
  notes.Add(key.empty() ? storage::NOTE_KIND_MENTION : storage::NOTE_KIND_FIELD, worth, value.text,
            Prefix(key, kLongestValue));
}

}  // namespace

void NoteEntities(absl::string_view sentence, bool from_user, Notes& notes) {
  const std::string plain = absl::StrReplaceAll(sentence, {{"**", ""}});
  if (!HasCue(plain, Cue::kQuestion) || from_user) NoteStatements(plain, from_user, notes);
  std::vector<absl::string_view> names;
  ForEachMatch(plain, *kQuoted, [&](absl::string_view quoted, absl::string_view) { names.push_back(quoted); });
  AddEnglishNames(plain, names);
  AddChineseNames(plain, names);
  const int worth = from_user ? worth::kUserMention : worth::kAssistantMention;
  for (const absl::string_view name : names) {
    if (name.size() > kLongestValue) continue;
    notes.Add(storage::NOTE_KIND_MENTION, !from_user && names.size() >= kLongList ? worth::kListed : worth, name);
  }
  ForEachMatch(plain, *kFigure, [&](absl::string_view figure, absl::string_view) {
    if (figure.size() > 1 && figure.size() <= kLongestValue) notes.Add(storage::NOTE_KIND_MENTION, worth, figure);
  });
}

void NoteFields(absl::string_view text, Notes& notes) {
  if (const absl::StatusOr<Json> json = Json::Parse(text); json.ok()) {
    NoteValue(*json, "", 0, false, notes);
  } else if (text.size() <= kPlainResultBytes) {
    for (const absl::string_view sentence : Sentences(text)) NoteEntities(sentence, false, notes);
  }
}

}  // namespace contextd
