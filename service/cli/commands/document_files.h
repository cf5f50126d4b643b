#pragma once

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "contextd/v1/knowledge.pb.h"

namespace contextd {

struct DocumentFiles {
  // Relative to the folder, sorted.
  std::vector<std::filesystem::path> files;
  // Of other kinds.
  int passed_over = 0;
};

// The text, Markdown and JSON Lines files below `folder`, but for hidden ones.
absl::StatusOr<DocumentFiles> FindDocumentFiles(const std::filesystem::path& folder);

// A text or Markdown file is one document, whose id is `file`; a blank one is none. Each line of a JSON Lines file is
// an object with "text" and, if it likes, "id", "title", "url" and "metadata". The documents have been checked.
absl::StatusOr<std::vector<v1::KnowledgeDocument>> ReadDocumentFile(const std::filesystem::path& folder,
                                                                    const std::filesystem::path& file,
                                                                    const std::string& collection);

}  // namespace contextd
