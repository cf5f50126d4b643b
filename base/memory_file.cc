#include "base/memory_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace contextd {
namespace {

absl::Status NoRoom() { return absl::ResourceExhaustedError("there is no room for a file in memory"); }

}  // namespace

MemoryFile::MemoryFile() : descriptor_(memfd_create("contextd", MFD_CLOEXEC)) {}

MemoryFile::~MemoryFile() {
  Unmap();
  close(descriptor_);
}

std::string MemoryFile::path() const { return absl::StrCat("/proc/self/fd/", descriptor_); }

size_t MemoryFile::size() const { return std::max<off_t>(lseek(descriptor_, 0, SEEK_END), 0); }

absl::Status MemoryFile::Append(absl::string_view bytes) {
  const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(size()));
  Unmap();
  return written == std::ssize(bytes) ? absl::OkStatus() : NoRoom();
}

absl::Status MemoryFile::Truncate(size_t size) {
  Unmap();
  return ftruncate(descriptor_, static_cast<off_t>(size)) == 0 ? absl::OkStatus() : NoRoom();
}

absl::StatusOr<absl::string_view> MemoryFile::View() {
  Unmap();
  mapped_size_ = size();
  if (mapped_size_ == 0) return "";
  void* mapped = mmap(nullptr, mapped_size_, PROT_READ, MAP_SHARED, descriptor_, 0);
  if (mapped == MAP_FAILED) return NoRoom();
  return absl::string_view(static_cast<const char*>(mapped_ = mapped), mapped_size_);
}

void MemoryFile::Unmap() {
  if (mapped_ != nullptr) munmap(std::exchange(mapped_, nullptr), mapped_size_);
}

}  // namespace contextd
