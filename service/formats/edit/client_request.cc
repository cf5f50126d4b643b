#include "service/formats/edit/client_request.h"

#include <algorithm>

#include "memory/session/message.h"

namespace contextd {

const ClientMessage* ClientRequest::At(int64_t sequence) const {
  const auto found = std::ranges::lower_bound(sequences, sequence);
  return found == sequences.end() || *found != sequence ? nullptr : &messages[found - sequences.begin()];
}

bool ClientRequest::HasBetween(int64_t first, int64_t last) const {
  const auto next = std::ranges::upper_bound(sequences, first);
  return next != sequences.end() && *next < last;
}

const ClientMessage* ClientRequest::Find(const v1::Message& stored) const {
  const ClientMessage* copy = At(stored.sequence());
  if (copy == nullptr || !lacks_rounds || stored.redacted()) return copy;
  return ContentFingerprint(stored) == ContentFingerprint(*copy->message) ? copy : nullptr;
}

}  // namespace contextd
