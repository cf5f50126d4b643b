#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace contextd {

// Whether `text` opens like an HTML page or fragment.
bool IsHtml(absl::string_view text);

struct HtmlPage {
  std::string title;
  std::string text;
  // The name and content of each <meta> that has them.
  std::vector<std::pair<std::string, std::string>> meta;
};

// The content is all but the title, menus and footers.
enum class HtmlPart : uint8_t { kAll, kContent };

// What a reader would see, a line for each block. Headings, lists, tables and struck-out text have Markdown's marks,
// and a superscript is written ^(so). Scripts and styles are left out, and nothing is fetched.
HtmlPage ReadHtml(absl::string_view html, HtmlPart part = HtmlPart::kAll);

}  // namespace contextd
