#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace contextd {

// Whether `text` opens like an HTML page or fragment.
bool IsHtml(absl::string_view text);

// What a reader would see, a line for each block. Scripts and styles are left out, and nothing is fetched.
std::string HtmlToText(absl::string_view html);

}  // namespace contextd
