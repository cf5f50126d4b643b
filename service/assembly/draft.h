#pragma once

#include "service/assembly/epoch.h"
#include "service/assembly/render/conversation.h"
#include "service/assembly/slots/output.h"
#include "service/assembly/slots/system_slot.h"

namespace contextd {

// A request as it is being put together.
struct Request {
  // The response schema, as it is billed.
  std::string Schema(const Call& call) const;
  // They borrow from the entries.
  std::vector<CacheBlock> Blocks(const Call& call) const;
  // The tokens in each slot.
  v1::Budget Usage() const;

  // Writes it into the reply, as a body or as typed messages. `blocks` are its own, and the frame is closed.
  absl::Status Write(const Call& call, const std::vector<CacheBlock>& blocks, const storage::Frame& frame,
                     v1::AssembleContextResponse& reply) const;

  Output output;
  SystemSlot system;
  Offer offer;
  Conversation conversation;
};

}  // namespace contextd
