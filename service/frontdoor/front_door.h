#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "service/frontdoor/admission.h"
#include "service/frontdoor/methods.h"
#include "service/frontdoor/metrics.h"
#include "service/frontdoor/options.h"
#include "service/frontdoor/tracer.h"
#include "service/frontdoor/upkeep.h"

namespace contextd {

class Exchanges;

// What every transport shares: the engine, and the tenants, admission, metrics and upkeep around it. It knows nothing
// of any transport. Thread-safe, but for starting and stopping.
class FrontDoor {
 public:
  // One call as a transport has it.
  struct Arrival {
    // The value of the Authorization header.
    absl::string_view authorization;
    absl::string_view traceparent;
    // The caller's address, for the audit log.
    absl::FunctionRef<std::string()> peer;
    absl::Time deadline = absl::InfiniteFuture();
    std::function<bool()> cancelled;
    // The size of the request, unless the transport has carried it itself.
    size_t bytes = 0;
    // Fills in the request. It is not called for a caller without a valid key.
    absl::FunctionRef<absl::Status(Method::Message& request)> read;
    // Takes the reply, and may move from it.
    absl::FunctionRef<absl::Status(Method::Message& reply)> write;
  };

  static absl::StatusOr<std::unique_ptr<FrontDoor>> Open(const FrontDoorOptions& options);
  ~FrontDoor();

  // Authenticates, authorises, admits, runs, counts and logs one call.
  absl::Status Serve(const Method& method, const Arrival& arrival);

  // For work that is no RPC.
  absl::StatusOr<Tenant> Authenticate(absl::string_view authorization) const {
    return tenants_->Authenticate(authorization);
  }
  absl::StatusOr<Admission::Hold> Carry(const Tenant& tenant, size_t bytes) { return admission_.Carry(tenant, bytes); }
  // Counts a call that a transport has turned away, and audits it if its key was the cause. `tenant` may be null.
  void RecordRefusal(const Tenant* tenant, const std::string& peer, const std::string& method, absl::StatusCode code);
  // `trace` may be null.
  absl::Status Run(const Tenant& tenant, absl::Time deadline, Trace* trace,
                   absl::FunctionRef<absl::Status(Engine&, CallContext&)> work);
  // The same for more work of a call that was admitted once, which no limit may turn away.
  absl::Status Resume(const Tenant& tenant, absl::Time deadline, Trace* trace,
                      absl::FunctionRef<absl::Status(Engine&, CallContext&)> work);
  void RecordFallback(const Tenant& tenant, const char* reason);

  // Only for work that reaches no store and no model.
  const Exchanges& exchanges() const;
  Metrics& metrics() { return metrics_; }
  Tracer& tracer() { return *tracer_; }

  void SetAddresses(const std::string& grpc_address, const std::string& http_url);

  // Serves /metrics on "host:port", and returns the port.
  absl::StatusOr<int> ServeMetrics(const std::string& address) { return metrics_.Serve(address, *engine_); }

  void StartUpkeep(Upkeep::Health health);
  void StopUpkeep() { upkeep_.reset(); }

 private:
  explicit FrontDoor(const FrontDoorOptions& options);

  Metrics metrics_;
  Admission admission_;
  std::unique_ptr<Tracer> tracer_;
  std::unique_ptr<Tenants> tenants_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Upkeep> upkeep_;
};

}  // namespace contextd
