#include "service/formats/images.h"

#include <stb_image.h>

#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"

namespace contextd {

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
