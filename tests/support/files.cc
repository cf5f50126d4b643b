#include "tests/support/files.h"

#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include "absl/strings/match.h"
#include "base/files.h"

namespace contextd::test {

std::filesystem::path InBuild(const std::string& name) { return std::filesystem::path(CONTEXTD_BUILD_DIR) / name; }
std::filesystem::path InSource(const std::string& name) { return std::filesystem::path(CONTEXTD_SOURCE_DIR) / name; }

TokenCounter Counter() {
  static const std::unique_ptr<Tokenizer> kTokenizer = Tokenizer::Load(InBuild("assets"), "o200k_base").value();
  return TokenCounter(*kTokenizer);
}

TempFolder::TempFolder() : path_(std::filesystem::temp_directory_path() / "contextd-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempFolder::Write(const std::string& name, const std::string& bytes) const {
  const std::filesystem::path file = std::filesystem::path(path_) / name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

bool TempFolder::Holds(const std::string& bytes) const {
  bool found = false;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(path_)) {
    found |= absl::StrContains(ReadFile(entry.path()).value_or(""), bytes);
  }
  return found;
}

}  // namespace contextd::test
