#include "service/assembly/shape/html.h"

#include <libxml/HTMLparser.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <memory>

#include "absl/strings/ascii.h"

namespace contextd {
namespace {

constexpr auto kInvisible = std::to_array<absl::string_view>({"script", "style", "noscript", "template", "svg"});
constexpr auto kInline = std::to_array<absl::string_view>({"a", "abbr", "b", "cite", "code", "em", "font", "i", "mark",
                                                           "small", "span", "strong", "sub", "sup", "time", "u"});

absl::string_view Name(const xmlChar* name) { return reinterpret_cast<const char*>(name); }

struct Page {
  void Boundary(absl::string_view tag, int step) {
    if (std::ranges::count(kInvisible, tag) > 0) invisible = std::max(0, invisible + step);
    if (tag == "pre") preformatted = std::max(0, preformatted + step);
    if (std::ranges::count(kInline, tag) > 0 || text.empty() || text.back() == '\n') return;
    if (tag == "td" || tag == "th") {
      if (step > 0) text += " | ";
    } else {
      absl::StripTrailingAsciiWhitespace(&text);
      text += '\n';
    }
  }

  void Append(absl::string_view characters) {
    if (invisible > 0) return;
    for (const char c : characters) {
      if (preformatted > 0 || !absl::ascii_isspace(c)) {
        text += c;
      } else if (!text.empty() && !absl::ascii_isspace(text.back())) {
        text += ' ';
      }
    }
  }

  std::string text;
  int invisible = 0;
  int preformatted = 0;
};

}  // namespace

bool IsHtml(absl::string_view text) {
  static const LazyRE2 kOpening = {
      R"((?is)^[\s\x{FEFF}]*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)*<(?:!doctype html|html|head|body|div|p|table|ul|h[1-6]|section|article|main)[\s>])"};
  return RE2::PartialMatch({text.data(), text.size()}, *kOpening);
}

std::string HtmlToText(absl::string_view html) {
  [[maybe_unused]] static const bool kReady = (xmlInitParser(), true);
  Page page;
  const std::unique_ptr<htmlParserCtxt, void (*)(htmlParserCtxt*)> parser(htmlNewParserCtxt(), htmlFreeParserCtxt);
  // Events in place of a tree: memory stays flat, and no depth limit cuts the page short.
  htmlSAXHandler& events = *parser->sax = {};
  events.startElement = [](void* data, const xmlChar* tag, const xmlChar**) {
    static_cast<Page*>(data)->Boundary(Name(tag), 1);
  };
  events.endElement = [](void* data, const xmlChar* tag) { static_cast<Page*>(data)->Boundary(Name(tag), -1); };
  events.characters = events.ignorableWhitespace = [](void* data, const xmlChar* characters, int size) {
    static_cast<Page*>(data)->Append({reinterpret_cast<const char*>(characters), static_cast<size_t>(size)});
  };
  parser->userData = &page;
  htmlCtxtReadMemory(
      parser.get(), html.data(), static_cast<int>(html.size()), nullptr, "UTF-8",
      HTML_PARSE_RECOVER | HTML_PARSE_NONET | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING | HTML_PARSE_IGNORE_ENC);
  return std::move(page.text);
}

}  // namespace contextd
