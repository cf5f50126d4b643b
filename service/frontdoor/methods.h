#pragma once

#include <google/protobuf/message.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/call_context.h"

namespace contextd {

class Engine;

// One RPC of ContextService. A transport serves them all by walking Methods.
struct Method {
  using Message = google::protobuf::Message;
  // How it counts against a tenant's storage. One that only reads or deletes adds nothing, and works for a full tenant.
  enum class Charge : uint8_t { kWhatItAdds, kWholeRequest };

  // Who may call it beside an admin, as a sum of these.
  enum Access : uint8_t {
    kAdminAlone = 0,
    kApp = 1,
    // Without a user it would reach all of them.
    kAppForAUser = 2,
    kRead = 4,
    kReadForAPreview = 8,
    // An agent's everyday call, which the audit log leaves out.
    kEveryday = 16,
  };

  // Such as "AssembleContext".
  std::string name;
  // An empty request, from which others are made.
  const Message* request_prototype = nullptr;
  const Message* reply_prototype = nullptr;
  std::function<absl::StatusOr<std::unique_ptr<Message>>(Engine&, CallContext&, const Message& request)> run;
  int access = kAdminAlone;
  Charge charge = Charge::kWhatItAdds;
};

const std::vector<Method>& Methods();
// Null if there is none of that name.
const Method* FindMethod(absl::string_view name);

}  // namespace contextd
