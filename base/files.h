#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace contextd {

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path);

// Reads UTF-8, without any byte-order mark and with "\n" for every line ending. Any other encoding is an error.
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path);

// The extension in lower case, with its dot.
std::string EndingOf(const std::filesystem::path& path);

}  // namespace contextd
