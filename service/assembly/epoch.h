#pragma once

#include <vector>

#include "memory/session/session.h"
#include "service/assembly/render/message_renderer.h"
#include "service/assembly/slots/offer.h"

namespace contextd {

// Records the setting and the tools in the frame, and notes each difference from the last as a cause of an epoch.
void AdoptSetting(storage::Setting setting, const Offer& offer, Session& session);

// One block of a request, in the order of the provider's cache.
struct CacheBlock {
  uint32_t fingerprint = 0;
  int tokens = 0;
  // Null for the first, which is the tools.
  const RenderedMessage* entry = nullptr;
};

// Records what is sent, and starts an epoch if there is a cause or the request does not extend the last one.
// `rewrote_last_turn` allows the one exception. Sets the reply's epoch, causes and expected cached tokens.
void CloseFrame(const std::vector<CacheBlock>& blocks, bool rewrote_last_turn, const Model& model,
                storage::Frame& frame, v1::AssembleContextResponse& reply);

}  // namespace contextd
