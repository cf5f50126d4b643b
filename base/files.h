#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace contextd {

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path);

// The text of a file's bytes as UTF-8, with "\n" for every line ending. A byte-order mark decides their encoding.
// Otherwise they are UTF-8 if they are valid as that, and if not `label` names it, with the web's meaning.
absl::StatusOr<std::string> Decode(absl::string_view bytes, const std::string& label = "");

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path);
// The same, of bytes that have been read.
absl::StatusOr<std::string> TextOfFile(absl::string_view bytes, const std::filesystem::path& path);

// Only this user can enter it. The caller removes it.
absl::StatusOr<std::string> MakeTemporaryFolder();

// The extension in lower case, with its dot.
std::string EndingOf(const std::filesystem::path& path);

}  // namespace contextd
