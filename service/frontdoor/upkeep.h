#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "absl/synchronization/notification.h"
#include "base/call_context.h"
#include "service/frontdoor/admission.h"

namespace contextd {

class Engine;
class Metrics;

// What a server does by the clock: it watches the store and the keys file, and holds tenants to their retention and
// storage. Each has a thread, so that none waits for another.
class Upkeep {
 public:
  struct Parts {
    Engine& engine;
    Tenants& tenants;
    Admission& admission;
    Metrics& metrics;
    // Told whenever the store starts or stops answering.
    std::function<void(bool)> store_is_up;
  };

  explicit Upkeep(Parts parts);
  ~Upkeep();

 private:
  // Each returns the pause before its next turn.
  absl::Duration WatchStore(const CallContext& call);
  absl::Duration WatchKeys(const CallContext& call);
  absl::Duration Retain(const CallContext& call);
  absl::Duration Measure(const CallContext& call);

  const Parts parts_;
  int failed_probes_ = 0;
  absl::Status keys_;
  absl::Notification stopping_;
  std::vector<std::jthread> threads_;
};

}  // namespace contextd
