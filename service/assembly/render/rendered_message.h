#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/types/span.h"
#include "contextd/v1/assemble.pb.h"
#include "service/formats/model.h"

namespace contextd {

// One message of a request, counted.
struct RenderedMessage {
  // Without `serialize`, it has no `json`.
  static RenderedMessage Of(v1::Message message, const Model& model, bool serialize = true);
  static RenderedMessage Text(v1::Role role, std::string text, const Model& model);

  // Null when nothing is sent.
  std::shared_ptr<const v1::Message> message;
  // What Serialize gave for it. This may be empty, and lives as long as `message`.
  absl::Span<const std::string> json;
  int tokens = 0;
  uint32_t fingerprint = 0;
  v1::Slot slot = v1::SLOT_HISTORY;
  // A fingerprint of everything in the message but its reasoning.
  uint64_t content = 0;
  // It holds signed or encrypted reasoning, made after this storage::LogEntry.prefix.
  std::optional<uint64_t> reasons_after;
  // See IsCountedExactly.
  bool exact = false;
  // It is a stored message, just as it was given.
  bool verbatim = false;
  // An injected block that the next turn may take out again.
  bool passing = false;
  // The client's copy of it is sent, and without its reasoning.
  bool in_place = false;
  bool without_reasoning = false;
};

}  // namespace contextd
