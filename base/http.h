#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace contextd {

// Posts JSON to one URL, over connections that it keeps. It follows no redirect. Thread-safe.
class HttpClient {
 public:
  struct Reply {
    int status = 0;
    std::string body;
    std::optional<absl::Duration> retry_after;
  };

  // `path` is added to that of `url`, unless it ends so already.
  static absl::StatusOr<std::unique_ptr<HttpClient>> Create(const std::string& url, absl::string_view path);

  // `key` may be empty. Fails with DEADLINE_EXCEEDED, CANCELLED or UNAVAILABLE, and never names the URL or the key.
  absl::StatusOr<Reply> Post(const std::string& body, const std::string& key, absl::Duration timeout,
                             absl::FunctionRef<bool()> cancelled) const;

 private:
  std::string url_;
  mutable absl::Mutex mutex_;
  mutable std::vector<std::shared_ptr<void>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace contextd
