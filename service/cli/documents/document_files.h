#pragma once

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "contextd/v1/knowledge.pb.h"

namespace contextd {

struct DocumentFiles {
  // Relative to the folder, sorted.
  std::vector<std::filesystem::path> files;
  // Those of other kinds.
  std::vector<std::filesystem::path> passed_over;
};

// The files below `folder`, but for hidden ones and Word's lock files.
absl::StatusOr<DocumentFiles> FindDocumentFiles(const std::filesystem::path& folder);

// Whether a fault in it should stop the whole folder. Only people's own plain text is easily mended; other files are
// skipped.
bool MustBeRead(const std::filesystem::path& file);

// Most files are one document, whose id is `file`; a blank one is none. Each line of a JSON Lines file is
// an object with "text" and, if it likes, "id", "title", "url" and "metadata". The documents have been checked.
absl::StatusOr<std::vector<v1::KnowledgeDocument>> ReadDocumentFile(const std::filesystem::path& folder,
                                                                    const std::filesystem::path& file,
                                                                    const std::string& collection,
                                                                    const std::string& encoding = "");

}  // namespace contextd
