#pragma once

#include <string>

#include "absl/synchronization/mutex.h"
#include "service/engine/proxy/exchanges.h"
#include "service/http/message.h"

namespace contextd {

// Tells whose a proxy call is. Thread-safe.
class Callers {
 public:
  // Fills in the user, the session and the agent, from the headers or else from the body.
  absl::Status Identify(const CallContext& call, Exchanges& exchanges, const HttpRequest& head, const Json& body,
                        ClientCall& given);

 private:
  absl::StatusOr<std::string> Hash(const CallContext& call, Exchanges& exchanges, const std::string& text);

  absl::Mutex mutex_;
  std::string secret_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace contextd
