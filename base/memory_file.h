#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace contextd {

// A file that touches no disk, for a library that reads and writes only by path.
class MemoryFile {
 public:
  MemoryFile();
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  std::string path() const;
  size_t size() const;
  absl::Status Append(absl::string_view bytes);
  absl::Status Truncate(size_t size);
  // All of its bytes, without a copy. They are valid until the next call that is not const.
  absl::StatusOr<absl::string_view> View();

 private:
  void Unmap();

  const int descriptor_;
  void* mapped_ = nullptr;
  size_t mapped_size_ = 0;
};

}  // namespace contextd
