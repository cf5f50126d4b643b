#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "contextd/v1/message.pb.h"

namespace contextd {

// A model call that a client sent to the proxy.
struct ClientCall {
  v1::Format format = v1::FORMAT_UNSPECIFIED;
  std::string model;
  // Only the model's maker is known to serve it under its own name, with its own window.
  bool to_maker = false;
  // The body, decompressed.
  absl::string_view text;
  // The client's own body will go out in any case.
  bool shadow = false;
  // The share of new sessions that are held out.
  double holdout = 0;
  // See GetOverviewRequest.
  std::string run;

  // How the user is known.
  enum class Known : uint8_t {
    // By the provider's key alone, which may serve many people.
    kByKey,
    // By a field of the body, within that key.
    kByBody,
    // The caller has named the user, and so asked for their memory.
    kByName,
  };
  std::string user;
  Known known = Known::kByKey;
  // Any of these may be empty.
  std::string session;
  std::string agent_id;
  std::string scope;
  std::string space;
  std::string time_zone;
  // An agent makes it for itself, for a sub-agent or a title, so no person is speaking.
  bool aside = false;
};

}  // namespace contextd
