#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "service/frontdoor/key.h"

namespace contextd {

// A limit of 0 is none.
struct Tenant {
  std::string name;
  double calls_per_second = 0;
  double max_calls = 0;
  double storage_mb = 0;
  double retention_days = 0;
  // The one that the caller showed.
  Key key;
};

// Who may call, by the keys file. Without one, every caller is the default tenant. Thread-safe.
class Tenants {
 public:
  // `retention_days` is for tenants that set none.
  static absl::StatusOr<std::unique_ptr<Tenants>> Load(std::string keys_file, double retention_days);

  // Returns whether the file had changed. After an error, the last good one stays in force. For one thread only.
  absl::StatusOr<bool> Reload();

  // `authorization` is the header's value.
  absl::StatusOr<Tenant> Authenticate(absl::string_view authorization) const;
  std::vector<Tenant> All() const;

 private:
  struct Table {
    std::vector<Tenant> tenants;
    // By SHA-256, so that the time of a lookup says nothing about a key.
    absl::flat_hash_map<std::string, std::pair<size_t, Key>> by_key;
  };

  absl::StatusOr<Table> Parse(absl::string_view text) const;

  std::string file_;
  double retention_days_ = 0;
  std::string loaded_;  // The digest of the file.
  mutable absl::Mutex mutex_;
  Table table_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace contextd
