#include "service/cli/documents/word_numbers.h"

#include <unicode/numfmt.h>

#include <algorithm>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "service/cli/documents/xml.h"

namespace contextd {
namespace {

using xml::Attribute, xml::Child, xml::Children, xml::View;

constexpr int kDeepest = 8;
constexpr int kLetters = 26;

int NumberIn(const xmlNode* node, int otherwise, int most = 32767) {
  int number = 0;
  return absl::SimpleAtoi(Attribute(node), &number) ? std::clamp(number, 0, most) : otherwise;
}

const xmlNode* AtDepth(const xmlNode* parent, int depth) {
  for (const xmlNode* child : Children(parent)) {
    if (Attribute(child, "ilvl") == absl::StrCat(depth)) return child;
  }
  return nullptr;
}

std::string Written(int number, const std::string& format) {
  if (absl::EndsWith(format, "Letter") && number > 0)
    return std::string(((number - 1) / kLetters) + 1,
                       static_cast<char>((format[0] == 'u' ? 'A' : 'a') + ((number - 1) % kLetters)));
  const char* system = format == "upperRoman"                     ? "en@numbers=roman"
                       : format == "lowerRoman"                   ? "en@numbers=romanlow"
                       : format == "chineseLegalSimplified"       ? "zh@numbers=hansfin"
                       : absl::StrContains(format, "eseCounting") ? "zh@numbers=hans"
                                                                  : nullptr;
  UErrorCode error = U_ZERO_ERROR;
  const std::unique_ptr<icu::NumberFormat> writer(system != nullptr ? icu::NumberFormat::createInstance(system, error)
                                                                    : nullptr);
  if (!writer) return absl::StrCat(absl::Dec(number, format == "decimalZero" ? absl::kZeroPad2 : absl::kNoPad));
  icu::UnicodeString written;
  std::string text;
  return writer->format(number, written).toUTF8String(text);
}

}  // namespace

WordNumbers::WordNumbers(const xmlNode* numbering) {
  for (const xmlNode* node : Children(numbering)) {
    if (View(node->name) == "abstractNum") kinds_[Attribute(node, "abstractNumId")] = node;
    if (View(node->name) == "num") lists_[Attribute(node, "numId")] = node;
  }
}

const xmlNode* WordNumbers::LevelOf(const std::string& list, int depth) {
  const xmlNode* own = Child(AtDepth(lists_[list], depth), "lvl");
  return own != nullptr ? own : AtDepth(kinds_[Attribute(Child(lists_[list], "abstractNumId"))], depth);
}

std::string WordNumbers::Next(const xmlNode* list) {
  const std::string id = Attribute(Child(list, "numId"));
  if (id.empty() || id == "0") return "";
  const int depth = NumberIn(Child(list, "ilvl"), 0, kDeepest);
  const std::string indent = depth > 0 ? "  " : "";
  const xmlNode* level = LevelOf(id, depth);
  if (level == nullptr || Attribute(Child(level, "numFmt")) == "bullet") return indent + "- ";
  std::map<int, int>& counts = counts_[Attribute(Child(lists_[id], "abstractNumId"))];
  counts.erase(counts.upper_bound(depth), counts.end());
  std::string mark =
      Child(level, "lvlText") != nullptr ? Attribute(Child(level, "lvlText")) : absl::StrCat("%", depth + 1, ".");
  for (int at = 0; at <= depth; ++at) {
    const xmlNode* restart = Child(AtDepth(lists_[id], at), "startOverride");
    if (restart != nullptr && begun_.emplace(id, at).second) counts.erase(at);
    const auto [count, fresh] =
        counts.try_emplace(at, NumberIn(restart != nullptr ? restart : Child(LevelOf(id, at), "start"), 1));
    if (at == depth && !fresh) ++count->second;
    const std::string format = Child(level, "isLgl") != nullptr ? "" : Attribute(Child(LevelOf(id, at), "numFmt"));
    absl::StrReplaceAll({{absl::StrCat("%", at + 1), Written(count->second, format)}}, &mark);
  }
  return mark.empty() ? "" : absl::StrCat(indent, mark, " ");
}

}  // namespace contextd
