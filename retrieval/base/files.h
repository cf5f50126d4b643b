#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace contextd {

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path);

// Reads UTF-8, without its byte-order mark if it has one. Any other encoding is an error.
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path);

}  // namespace contextd
