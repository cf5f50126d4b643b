#pragma once

#include <filesystem>
#include <string>

#include "retrieval/text/tokenizer.h"

namespace contextd::test {

std::filesystem::path InBuild(const std::string& name);
std::filesystem::path InSource(const std::string& name);

// o200k_base, from the build's assets.
TokenCounter Counter();

// A new folder that is removed with its contents.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  std::string path() const { return path_; }
  // Returns the file's path.
  std::string Write(const std::string& name, const std::string& bytes) const;
  // Whether any file below it holds these bytes.
  bool Holds(const std::string& bytes) const;

 private:
  std::string path_;
};

}  // namespace contextd::test
