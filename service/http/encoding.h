#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace contextd {

// Undoes a Content-Encoding: none, gzip, deflate or zstd. UNIMPLEMENTED for any other, and OUT_OF_RANGE past `most`
// bytes.
absl::StatusOr<std::string> Decode(absl::string_view body, absl::string_view encoding, size_t most);

}  // namespace contextd
