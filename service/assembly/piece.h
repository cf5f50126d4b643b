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
  // See Spell. It may be empty, and lives as long as `message`.
  absl::string_view spelling;
  int tokens = 0;
  uint32_t fingerprint = 0;
  v1::Slot slot = v1::SLOT_HISTORY;
  // Of all but its reasoning.
  uint64_t content = 0;
  // It holds signed or encrypted reasoning, made after this storage::LogEntry.prefix.
  std::optional<uint64_t> reasons_after;
  // See IsCountedExactly.
  bool exact = false;
  // It is a stored message, just as it was given.
  bool verbatim = false;
  // An injected block that the next turn may take out again.
  bool passing = false;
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
