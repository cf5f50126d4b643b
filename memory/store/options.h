#pragma once

#include <string>

namespace contextd {

struct StoreOptions {
  // A postgresql:// URL. Empty: SQLite, in `data_dir`.
  std::string url;
  std::string data_dir = "data";
  // To PostgreSQL. Background work holds up to three.
  int connections = 16;
};

}  // namespace contextd
