#pragma once

#include <string>

#include "contextd/v1/calls.pb.h"
#include "memory/session/pieces.h"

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
  // The first message that a proxy's client still has.
  int64_t first_sequence = 1;
  // Without contextd there would have been no such call.
  bool extra = false;
  // Set if it went to none.
  const v1::Rehearsal* rehearsal = nullptr;
};

}  // namespace contextd
