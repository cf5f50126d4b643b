#pragma once

#include <memory>
#include <optional>
#include <string>

#include "memory/session.h"
#include "service/assembly/agent.h"

namespace contextd {

// One message of a request, counted.
struct Entry {
  static Entry Of(v1::Message message, const Model& model);
  static Entry Text(v1::Role role, std::string text, const Model& model);

  // Null: nothing is sent.
  std::shared_ptr<const v1::Message> message;
  int tokens = 0;
  uint32_t fingerprint = 0;
  v1::Slot slot = v1::SLOT_HISTORY;
};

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
  // A result's images. They go in a user message after the results, which may hold only text.
  Entry attachments;
  std::optional<v1::Omission> omission;
  // What was repaired, if anything.
  std::string repair;
  // For a request.
  std::vector<v1::InputChange> changes;
};

// A pure function of its arguments. The piece is kept in the item, and is valid until the item's next Present.
const Piece& Present(WindowItem& item, const Treatment& treatment, const Agent& agent, const Model& model);

}  // namespace contextd
