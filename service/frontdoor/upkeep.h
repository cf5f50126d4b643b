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

// What a server does by the clock: it warms up, watches the store and the keys file, and holds tenants to their
// retention and storage. Each has a thread, so that none waits for another.
class Upkeep {
 public:
  struct Health {
    // Told once, when what a first call would have waited for is loaded.
    std::function<void()> ready;
    // Told whenever the store starts or stops answering.
    std::function<void(bool)> store_is_up;
    // That takes a second or two and 200 MB, which a server that only ever reads English need not spend.
    bool loads_every_model = false;
  };

  struct Parts {
    Engine& engine;
    Tenants& tenants;
    Admission& admission;
    Metrics& metrics;
    Health health;
  };

  explicit Upkeep(Parts parts);
  ~Upkeep();

 private:
  // Each returns the pause before its next turn.
  absl::Duration WarmUp(const CallContext& call);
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
