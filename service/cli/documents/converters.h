#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace contextd {

// Each reads one kind of file into text with Markdown's headings, lists and tables. An error says why it cannot.
struct Converted {
  // Empty if the file gives none.
  std::string title;
  std::string text;
  std::string url;
};

// Without its front matter, which may give the title and the URL. MDX also loses its imports and its components' tags.
absl::StatusOr<Converted> ConvertMarkdown(const std::filesystem::path& file);
absl::StatusOr<Converted> ConvertHtml(const std::filesystem::path& file);
// As one table. Commas, semicolons or tabs may part its fields.
absl::StatusOr<Converted> ConvertCsv(const std::filesystem::path& file);
// With tracked changes accepted.
absl::StatusOr<Converted> ConvertDocx(const std::filesystem::path& file);
// It runs Poppler's pdftotext.
absl::StatusOr<Converted> ConvertPdf(const std::filesystem::path& file);

// The most text that a packed file may unpack to.
inline constexpr size_t kMostUnpacked = 64 << 20;

}  // namespace contextd
