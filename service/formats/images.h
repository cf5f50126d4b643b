#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "contextd/v1/message.pb.h"

namespace contextd {

struct InlineData {
  absl::string_view type;
  absl::string_view base64;
};

// Nothing unless `url` is a data: URL in base64.
std::optional<InlineData> ReadDataUrl(absl::string_view url);
// `base64` may be in the URL-safe alphabet.
std::string DataUrl(absl::string_view type, absl::string_view base64);

// The media type that a link's file name suggests.
absl::string_view TypeByEnding(absl::string_view url);

// Whether the provider takes images of this type.
bool TakesImage(v1::Format format, const v1::Image& image);

// Sets the size from the header of a PNG, JPEG or GIF in a data: URL. Leaves it unset for anything else.
void MeasureImage(v1::Image& image);

}  // namespace contextd
