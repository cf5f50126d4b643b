#pragma once

#include <cstdint>
#include <string>

namespace contextd {

struct StoreOptions {
  // A postgresql:// URL. Empty: SQLite, in `data_dir`.
  std::string url;
  std::string data_dir = "data";
  // To PostgreSQL. Background work shares them.
  int connections = 16;
  enum class Migration : uint8_t {
    kAtOnce,
    // If PostgreSQL is away, the store opens all the same, and is UNAVAILABLE until it is back and migrated.
    kWhenReached,
    kNever,
  };
  Migration migration = Migration::kAtOnce;
};

}  // namespace contextd
