#pragma once

#include <functional>
#include <optional>
#include <string>

#include "contextd/v1/calls.pb.h"
#include "memory/store/store.h"
#include "service/agent/catalog.h"
#include "service/assembly/report.h"

// Records calls as they are made.
namespace contextd {

// Which body went to the model.
struct Dispatch {
  v1::Sent sent = v1::SENT_ASSEMBLED;
  // Null for typed messages.
  const PiecedBody* body = nullptr;
  // See v1::Call.
  std::string fault;
  // False if the caller's own request asks for no cache, and would get none unasked.
  bool original_caches = true;
};

// Adds the assembly to the session's changes as its next call, unless it is a backend's retry of the last. Either way
// the reply gets its number.
absl::Status KeepCall(const Dispatch& dispatch, const Catalog& catalog, Assembly& assembly, Session& session);

// Gives the usage to the session's last call, if that is the request which the frame describes.
void KeepUsage(const v1::Usage& usage, Session& session);

}  // namespace contextd
