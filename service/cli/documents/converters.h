#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "base/json.h"

namespace contextd {

// Each reads one kind of file into text with Markdown's headings, lists and tables. An error says why it cannot.
struct Converted {
  // Empty if the file gives none.
  std::string title;
  std::string text;
  std::string url;
  std::map<std::string, std::string> metadata;
};

struct DocumentFile {
  // By Decode. The file's `declared` encoding comes before the one that was given.
  absl::StatusOr<std::string> Text(const std::string& bytes, const std::string& declared = "") const;
  absl::StatusOr<std::string> Text() const;

  std::filesystem::path path;
  std::string encoding;
};

// Without its front matter, which gives the title, the URL and metadata. MDX also loses its imports and its components'
// tags.
absl::StatusOr<Converted> ConvertMarkdown(const DocumentFile& file);
absl::StatusOr<Converted> ConvertHtml(const DocumentFile& file);
// As one table. Commas, semicolons or tabs may part its fields.
absl::StatusOr<Converted> ConvertCsv(const DocumentFile& file);
// With tracked changes accepted.
absl::StatusOr<Converted> ConvertDocx(const DocumentFile& file);
// It runs Poppler's pdftotext.
absl::StatusOr<Converted> ConvertPdf(const DocumentFile& file);

// A value as metadata: a list has commas between its items.
std::string Listed(const Json& value);

// The most text that a packed file may unpack to.
inline constexpr size_t kMostUnpacked = 64 << 20;

}  // namespace contextd
