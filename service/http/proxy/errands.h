#pragma once

#include <memory>
#include <optional>

#include "service/engine/proxy/exchanges.h"
#include "service/http/body.h"
#include "service/http/proxy/relay.h"
#include "service/http/proxy/reply_reader.h"

namespace contextd {

// The work of one proxy call that may block, and so is done on workers. `bytes` is the body as it came. Thread-safe.
class Errands {
 public:
  Errands(ProxyParts& parts, Tenant tenant, Destination destination, HttpRequest head);

  // Unset for a request that must pass as it is.
  absl::StatusOr<std::optional<Exchange>> Assemble(const std::string& bytes) const;
  // See Exchanges. A body that cannot be read is taken to fit.
  Exchanges::Fallback PlanFallback(const std::string& bytes, size_t unsigned_items) const;
  // If these fail, the client's next request brings all that they would have stored.
  void Accept(const std::string& bytes, const PiecedBody* other, Exchange& exchange) const;
  void End(const Exchange& exchange, ReplyReader reader) const;
  bool GoOn(const std::string& bytes, ReplyReader reader, Exchange& exchange) const;

  const Tenant tenant;
  const Destination destination;
  const HttpRequest head;
  const bool shadow;
  const absl::Time arrived = absl::Now();
  // Null unless the call is traced.
  const std::shared_ptr<Trace> trace;

 private:
  absl::StatusOr<CarriedBody> Decoded(const std::string& bytes) const;
  ClientCall CallOf(absl::string_view text, const Json& body) const;
  // For a call that has been admitted once, so it is outside the tenant's limits.
  absl::Status Resume(absl::FunctionRef<absl::Status(Engine&, CallContext&)> work) const;
  // The same, on the call as Assemble read it.
  absl::Status Again(const std::string& bytes, const Exchange& exchange,
                     absl::FunctionRef<absl::Status(Exchanges&, CallContext&, const ClientCall&)> work) const;

  ProxyParts& parts_;
};

}  // namespace contextd
