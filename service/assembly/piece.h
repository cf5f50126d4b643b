#pragma once

#include <memory>
#include <optional>
#include <string>

#include "memory/session.h"
#include "service/assembly/agent.h"
#include "service/assembly/entry.h"

namespace contextd {

// How a stored message is to be sent. See storage::Cut.
struct Treatment {
  bool operator==(const Treatment&) const = default;

  bool masked = false;
  int limit = 0;
  bool with_reasoning = false;
  // A result that cannot follow its call, and so goes as a user's block.
  bool late = false;
};

// A stored message as it is sent: repaired, shaped and counted.
struct Piece {
  Entry entry;
  // A result's images, where a result may hold only text. They go in a user message after the results.
  Entry attachments;
  std::optional<v1::Omission> omission;
  // What was repaired, if anything.
  std::string repair;
  // It has signed or encrypted reasoning that the model could read, and that is not sent.
  bool withheld = false;
  // For a request.
  std::vector<v1::InputChange> changes;
};

// Starts loading what rendering these will read. Other sessions have pushed it out of the processor's cache.
void Prefetch(const std::vector<WindowItem>& window);

// A pure function of its arguments. The piece is kept in the item, and is valid until the item's next Present.
const Piece& Present(WindowItem& item, const Treatment& treatment, const Agent& agent, const Model& model);

}  // namespace contextd
