#pragma once

#include <string>

#include "absl/status/status.h"

namespace contextd {

// `contextd export` and `contextd import`. They open the store themselves, whether or not a server is using it.

struct ArchiveOptions {
  std::string data_dir = "data";
  // "-": standard output or input.
  std::string file = "-";
  // For an export. Empty: the whole store.
  std::string user;
};

absl::Status Export(const ArchiveOptions& options);
absl::Status Import(const ArchiveOptions& options);

}  // namespace contextd
