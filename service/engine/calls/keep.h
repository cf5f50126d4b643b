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

// What only the proxy knows of a call.
struct Proxied {
  // The stored agent that the request's inline one was made from, or empty.
  std::string agent_id;
  // The client's own body.
  absl::string_view original;
  bool original_caches = true;
  std::function<v1::Sent(const Assembly&)> choose = [](const Assembly&) { return v1::SENT_ASSEMBLED; };
};

// Adds the assembly to the session's changes as its next call, unless it is a retry of the last. Either way the reply
// gets its number.
absl::Status KeepCall(const AssemblyInput& input, const Proxied& proxied, const Catalog& catalog, Assembly& assembly,
                      Session& session);

// Gives the usage to the session's last call, if that is the request which the frame describes.
void KeepUsage(const v1::Usage& usage, Session& session);

// The proxy has sent `body` in place of a call that is stored already.
struct Fallback {
  SessionKey key;
  int64_t call = 0;
  v1::Sent why = v1::SENT_UNSPECIFIED;
  absl::string_view body;
  // US dollars for a million tokens.
  std::optional<double> price;
};

absl::Status KeepFallback(const CallContext& call, Store& store, const Fallback& fallback);

}  // namespace contextd
