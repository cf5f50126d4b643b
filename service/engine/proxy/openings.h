#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/lru_cache.h"
#include "service/engine/proxy/client_body.h"

namespace contextd {

// A client sends its whole history with every call. This keeps what was read of a body's opening, so that a later body
// which opens with the same bytes is read only from there on. It never changes a result. Thread-safe.
class Openings {
 public:
  explicit Openings(size_t cache_bytes) : largest_(cache_bytes / 2), cache_(cache_bytes) {}

  absl::StatusOr<ParsedBody> Parse(const std::string& tenant, v1::Format format, absl::string_view text);

  // Its text must still be there.
  void Keep(const std::string& tenant, std::unique_ptr<ClientBody> body);

  void Forget(const std::string& tenant) { cache_.EraseStartingWith(tenant + "\n"); }

 private:
  struct Opening;

  const size_t largest_;
  LruCache<Opening> cache_;
};

}  // namespace contextd
