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

  // Such as "AssembleContext".
  std::string name;
  // An empty request, from which others are made.
  const Message* request_prototype = nullptr;
  const Message* reply_prototype = nullptr;
  std::function<absl::StatusOr<std::unique_ptr<Message>>(Engine&, CallContext&, const Message& request)> run;
  // Roughly what a request would add to the store. It is 0 for one that only reads or deletes, which must work for a
  // tenant that is full.
  std::function<size_t(const Message& request)> bytes_to_store;
};

const std::vector<Method>& Methods();
// Null if there is none of that name.
const Method* FindMethod(absl::string_view name);

}  // namespace contextd
