#include "service/formats/images.h"

#include <stb_image.h>

#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace contextd {

std::optional<InlineData> ReadDataUrl(absl::string_view url) {
  const size_t comma = url.find(',');
  absl::string_view header = url.substr(0, comma);
  if (comma == absl::string_view::npos || !absl::ConsumePrefix(&header, "data:") || !absl::EndsWith(header, ";base64"))
    return std::nullopt;
  const absl::string_view type = header.substr(0, header.find(';'));
  return InlineData{type == "image/jpg" ? "image/jpeg" : type, url.substr(comma + 1)};
}

std::string DataUrl(absl::string_view type, absl::string_view base64) {
  return absl::StrCat("data:", type, ";base64,", absl::StrReplaceAll(base64, {{"-", "+"}, {"_", "/"}}));
}

absl::string_view TypeByEnding(absl::string_view url) {
  const absl::string_view path = url.substr(0, url.find_first_of("?#"));
  for (const absl::string_view type : {"image/png", "image/webp", "image/gif", "image/heic"}) {
    if (absl::EndsWithIgnoreCase(path, absl::StripPrefix(type, "image/"))) return type;
  }
  return "image/jpeg";
}

bool TakesImage(v1::Format format, const v1::Image& image) {
  if (format != v1::FORMAT_ANTHROPIC || !absl::StartsWith(image.url(), "data:")) return true;
  const absl::string_view type = ReadDataUrl(image.url()).value_or(InlineData{}).type;
  return type == "image/jpeg" || type == "image/png" || type == "image/gif" || type == "image/webp";
}

void MeasureImage(v1::Image& image) {
  constexpr size_t kHeaderCharacters = 256 << 10;  // A JPEG's size comes after its metadata.
  const absl::string_view url = image.url();
  if (image.width() > 0 || !absl::StartsWith(url, "data:")) return;
  std::string bytes;
  int width = 0;
  int height = 0;
  if (absl::Base64Unescape(url.substr(url.find(',') + 1, kHeaderCharacters), &bytes) &&
      (absl::StartsWith(bytes, "\x89PNG") || absl::StartsWith(bytes, "\xFF\xD8") || absl::StartsWith(bytes, "GIF8")) &&
      stbi_info_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()), static_cast<int>(bytes.size()), &width,
                            &height, nullptr) != 0) {
    image.set_width(width);
    image.set_height(height);
  }
}

}  // namespace contextd
