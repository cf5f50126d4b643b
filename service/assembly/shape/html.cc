#include "service/assembly/shape/html.h"

#include <libxml/HTMLparser.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/matches.h"
#include "base/unicode.h"

namespace contextd {
namespace {

constexpr auto kInvisible = std::to_array<absl::string_view>({"script", "style", "noscript", "template", "svg"});
// Of a page that is stored as a document, what surrounds its content.
constexpr auto kFurniture = std::to_array<absl::string_view>({"nav", "footer", "aside", "button", "select"});
constexpr auto kInline = std::to_array<absl::string_view>(
    {"a",     "abbr", "b", "bdi",  "cite",  "code", "em",     "font", "i", "img", "ins", "kbd",
     "label", "mark", "q", "samp", "small", "span", "strong", "time", "u", "var", "wbr"});
constexpr size_t kWidestCell = 50;
constexpr size_t kLongestMerged = 200;
constexpr int kDeepest = 128;
constexpr int kMostAttributes = 256;

absl::string_view Name(const xmlChar* name) { return name == nullptr ? "" : reinterpret_cast<const char*>(name); }

absl::string_view ValueOf(const xmlChar** attributes, absl::string_view name) {
  for (; attributes != nullptr && attributes[0] != nullptr; attributes += 2) {
    if (Name(attributes[0]) == name) return Name(attributes[1]);
  }
  return "";
}

size_t NumberIn(const xmlChar** attributes, absl::string_view name, size_t otherwise) {
  size_t number = 0;
  return absl::SimpleAtoi(ValueOf(attributes, name), &number) ? number : otherwise;
}

// The classes that the page's own style sheets strike out, in rules that ask for nothing else.
std::set<std::string> StruckClasses(absl::string_view html) {
  static const LazyRE2 kRule = {R"([>},]\s*\w*\.([\w-]+)\s*(?:,[^{}<]*)?\{[^{}]*line-through)"};
  std::set<std::string> classes;
  if (!absl::StrContains(html, "line-through")) return classes;
  std::string name;
  for (re2::StringPiece rest(html.data(), html.size()); RE2::FindAndConsume(&rest, *kRule, &name);)
    classes.insert(name);
  return classes;
}

// Writes the text with Markdown's marks for whatever would otherwise change its meaning.
class Writer {
 public:
  Writer(HtmlPart part, std::set<std::string> struck_classes)
      : part_(part), struck_classes_(std::move(struck_classes)) {}

  void Open(absl::string_view tag, const xmlChar** attributes) {
    if (tag == "math") Append("[equation]");
    ++depth_;
    OpenTag(tag, attributes);
    if (struck_at_ == 0 && IsStruck(attributes)) struck_at_ = depth_;
  }

  void Close(absl::string_view tag) {
    if (depth_-- == struck_at_) {
      EndStrike();
      struck_at_ = 0;
    }
    CloseTag(tag);
  }

  void OpenTag(absl::string_view tag, const xmlChar** attributes) {
    if (tag == "meta" && !ValueOf(attributes, "name").empty())
      meta_.emplace_back(ValueOf(attributes, "name"), ValueOf(attributes, "content"));
    if (Hides(tag)) ++invisible_;
    if (invisible_ > 0 || MarkInline(tag, /*opens=*/true)) return;
    if (tag == "td" || tag == "th") {
      EndCell();
      text_ += in_row_ ? "" : "| ";
      in_row_ = in_cell_ = true;
      FillFromAbove();
      cell_from_ = text_.size();
      rows_ = NumberIn(attributes, "rowspan", 1);
      span_ = std::clamp<size_t>(NumberIn(attributes, "colspan", 1), 1, kWidestCell);
      return;
    }
    // A table inside a cell is most often the page's layout.
    if (tag == "tr" || tag == "table") EndRow();
    Break();
    preformatted_ += tag == "pre" ? 1 : 0;
    in_title_ |= tag == "title";
    if (tag == "ol" || tag == "ul")
      lists_.push_back(tag == "ol" ? std::optional(NumberIn(attributes, "start", 1)) : std::nullopt);
    if (in_cell_) return;
    if (tag == "li") {
      std::optional<size_t> none;
      std::optional<size_t>& number = lists_.empty() ? none : lists_.back();
      mark_ = number ? absl::StrCat((*number)++, ". ") : "- ";
    }
    if (tag.size() == 2 && tag[0] == 'h' && tag[1] >= '1' && tag[1] <= '6')
      mark_ = std::string(tag[1] - '0', '#') + " ";
  }

  void CloseTag(absl::string_view tag) {
    if (Hides(tag)) {
      invisible_ = std::max(0, invisible_ - 1);
      return;
    }
    if (invisible_ > 0 || MarkInline(tag, /*opens=*/false)) return;
    if (tag == "td" || tag == "th") {
      EndCell();
      return;
    }
    if (tag == "tr" || tag == "table") EndRow();
    if (tag == "table") merged_.clear();
    if (tag == "pre") preformatted_ = std::max(0, preformatted_ - 1);
    if (tag == "title") in_title_ = false;
    if ((tag == "ol" || tag == "ul") && !lists_.empty()) lists_.pop_back();
    if (tag == "li" || tag[0] == 'h') mark_.clear();
    Break();
    if (tag == "table" && !text_.empty() && !absl::EndsWith(text_, "\n\n")) text_ += '\n';
  }

  // For an open tag that will not be closed.
  void Forget(absl::string_view tag) {
    if (Hides(tag) || tag == "pre") CloseTag(tag);
  }

  void Append(absl::string_view characters) {
    if (invisible_ > 0) return;
    if (in_title_) absl::StrAppend(&title_, characters);
    if (in_title_ && part_ == HtmlPart::kContent) return;
    for (const char c : characters) {
      if (preformatted_ > 0 || !absl::ascii_isspace(c)) {
        text_ += std::exchange(mark_, {});
        if (struck_at_ > 0 && !std::exchange(striking_, true)) text_ += "~~";
        text_ += c;
      } else if (!text_.empty() && !absl::ascii_isspace(text_.back())) {
        text_ += ' ';
      }
    }
  }

  HtmlPage Finish() && { return {std::string(absl::StripAsciiWhitespace(title_)), std::move(text_), std::move(meta_)}; }

 private:
  bool Hides(absl::string_view tag) const {
    return tag == "math" || std::ranges::count(kInvisible, tag) > 0 ||
           (part_ == HtmlPart::kContent && std::ranges::count(kFurniture, tag) > 0);
  }

  // Returns whether the tag is an inline one.
  bool MarkInline(absl::string_view tag, bool opens) {
    if (tag == "del" || tag == "s" || tag == "strike") {
      Append("~~");
    } else if (tag == "sup" || tag == "sub") {
      Append(opens ? (tag == "sup" ? "^(" : "_(") : ")");
    } else {
      return std::ranges::count(kInline, tag) > 0;
    }
    return true;
  }

  bool IsStruck(const xmlChar** attributes) const {
    const auto is_struck = [&](absl::string_view name) { return struck_classes_.contains(std::string(name)); };
    const std::vector<absl::string_view> classes =
        absl::StrSplit(struck_classes_.empty() ? "" : ValueOf(attributes, "class"), ' ');
    return absl::StrContains(ValueOf(attributes, "style"), "line-through") || std::ranges::any_of(classes, is_struck);
  }

  void EndStrike() {
    if (std::exchange(striking_, false)) text_.insert(text_.find_last_not_of(" \n") + 1, "~~");
  }

  // The cells that reach down into this row.
  void FillFromAbove() {
    for (auto cell = merged_.find(column_); cell != merged_.end(); cell = merged_.find(++column_)) {
      absl::StrAppend(&text_, cell->second.first, " | ");
      if (--cell->second.second == 0) merged_.erase(cell);
    }
  }

  void Break() {
    EndStrike();
    if (in_cell_) Append(" ");
    if (text_.empty() || text_.back() == '\n' || in_row_) return;
    absl::StripTrailingAsciiWhitespace(&text_);
    text_ += '\n';
  }

  void EndCell() {
    if (!std::exchange(in_cell_, false)) return;
    EndStrike();
    const std::string cell(Prefix(absl::StripAsciiWhitespace(absl::ClippedSubstr(text_, cell_from_)), kLongestMerged));
    for (size_t i = 0; i < span_; ++i, ++column_) {
      if (rows_ > 1 && column_ < kWidestCell) merged_[column_] = {cell, std::min(rows_, kWidestCell) - 1};
    }
    for (; span_ > 0; --span_) text_ += text_.back() == ' ' ? "| " : " | ";
  }

  void EndRow() {
    EndCell();
    if (in_row_) FillFromAbove();
    column_ = 0;
    in_row_ = false;
  }

  const HtmlPart part_;
  const std::set<std::string> struck_classes_;
  std::string text_;
  std::string title_;
  std::vector<std::pair<std::string, std::string>> meta_;
  // By column: the text of a cell of an earlier row, and how many more rows it has.
  std::map<size_t, std::pair<std::string, size_t>> merged_;
  size_t column_ = 0;
  size_t cell_from_ = 0;
  size_t rows_ = 0;
  int depth_ = 0;
  // The depth of the element that a style strikes out, or 0, and whether its mark is open.
  int struck_at_ = 0;
  bool striking_ = false;
  // It goes before the next character.
  std::string mark_;
  // The next number of each open list that has numbers.
  std::vector<std::optional<size_t>> lists_;
  int invisible_ = 0;
  int preformatted_ = 0;
  size_t span_ = 0;
  bool in_title_ = false;
  bool in_row_ = false;
  bool in_cell_ = false;
};

struct Reading {
  // The parser looks through every open tag for each closing one. So past a depth that no real page has, a tag in the
  // middle is taken as closed.
  void LimitDepth() {
    if (parser.nameNr <= kDeepest) return;
    const xmlChar** middle = parser.nameTab + (kDeepest / 2);
    page.Forget(Name(*middle));
    std::copy(middle + 1, parser.nameTab + parser.nameNr--, middle);
  }

  Writer& page;
  htmlParserCtxt& parser;
};

// The parser compares each attribute of a tag with all the others. This ends a tag that has far too many.
std::string WithBoundedTags(absl::string_view html) {
  std::string bounded;
  bounded.reserve(html.size());
  // Of the tag that is open, or -1.
  int attributes = -1;
  char quote = 0;
  char last = 0;
  for (const char c : html) {
    if (quote != 0) {
      quote = c == quote ? '\0' : quote;
    } else if (attributes < 0) {
      attributes = last == '<' && absl::ascii_isalpha(c) ? 0 : -1;
    } else if (c == '>') {
      attributes = -1;
    } else if (last == '=' && (c == '"' || c == '\'')) {
      quote = c;
    } else if (!absl::ascii_isspace(c) && (absl::ascii_isspace(last) || last == '"' || last == '\'') &&
               ++attributes > kMostAttributes) {
      bounded += '>';
      attributes = -1;
    }
    bounded += last = c;
  }
  return bounded;
}

}  // namespace

bool IsHtml(absl::string_view text) {
  static const LazyRE2 kOpening = {
      R"((?is)^[\s\x{FEFF}]*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)*<(?:!doctype html|html|head|body|div|p|table|ul|h[1-6]|section|article|main)[\s>])"};
  return Matches(text, kOpening);
}

HtmlPage ReadHtml(absl::string_view html, HtmlPart part) {
  [[maybe_unused]] static const bool kReady = (xmlInitParser(), true);
  Writer page(part, StruckClasses(html));
  const std::unique_ptr<htmlParserCtxt, void (*)(htmlParserCtxt*)> parser(htmlNewParserCtxt(), htmlFreeParserCtxt);
  // Events in place of a tree: memory stays flat, and no depth limit cuts the page short.
  htmlSAXHandler& events = *parser->sax = {};
  events.startElement = [](void* data, const xmlChar* tag, const xmlChar** attributes) {
    static_cast<Reading*>(data)->LimitDepth();
    static_cast<Reading*>(data)->page.Open(Name(tag), attributes);
  };
  events.endElement = [](void* data, const xmlChar* tag) { static_cast<Reading*>(data)->page.Close(Name(tag)); };
  events.characters = events.ignorableWhitespace = [](void* data, const xmlChar* characters, int size) {
    static_cast<Reading*>(data)->page.Append({reinterpret_cast<const char*>(characters), static_cast<size_t>(size)});
  };
  Reading reading{page, *parser};
  parser->userData = &reading;
  const std::string bounded = WithBoundedTags(html);
  htmlCtxtReadMemory(
      parser.get(), bounded.data(), static_cast<int>(bounded.size()), nullptr, "UTF-8",
      HTML_PARSE_RECOVER | HTML_PARSE_NONET | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING | HTML_PARSE_IGNORE_ENC);
  return std::move(page).Finish();
}

}  // namespace contextd
