#pragma once

#include "service/frontdoor/methods.h"
#include "service/frontdoor/tenants.h"

// What a key may do, and the record of what it did.
namespace contextd {

// The proxy's calls go by this in place of an RPC's name.
inline constexpr const char* kProxyMethod = "Proxy";

// These fail with PERMISSION_DENIED.
absl::Status Authorize(const Key& key, const Method& method, const Method::Message& request);
// `user` is the one that the call names, if any.
absl::Status AuthorizeProxy(const Key& key, absl::string_view user);

struct AuditEntry {
  // Null if the caller had no valid key.
  const Tenant* tenant = nullptr;
  absl::string_view peer;
  absl::string_view method;
  // Only the ids in it are recorded. It may be null.
  const Method::Message* request = nullptr;
  absl::StatusCode code = absl::StatusCode::kOk;
};

// Writes a line of the log, whatever its level.
void Audit(const AuditEntry& entry);

}  // namespace contextd
