#pragma once

#include <memory>
#include <optional>
#include <string>

#include "memory/session/session.h"
#include "service/agent/agent.h"
#include "service/assembly/render/rendered_message.h"

namespace contextd {

// How a stored message is to be sent. See storage::Cut.
struct RenderOptions {
  bool operator==(const RenderOptions&) const = default;

  bool masked = false;
  int limit = 0;
  int64_t changed_in = 0;
  // For a result, the person's message that it was fetched for, and for a document the live one. It may be null, and
  // must outlive the call.
  const v1::Message* request = nullptr;
  bool with_reasoning = false;
  // The client's copy will be sent, so nothing is repaired, and only text and arguments change.
  bool in_place = false;
  // A result that cannot follow its call, and so goes as a user's block.
  bool late = false;
  // A reply that ends the request, for the model to go on with.
  bool open_ended = false;
  // Calls of other kinds go as functions'. See StaysInKind.
  bool as_functions = false;
  // The provider's own tool began its work in a reply that is folded, so the rest of that work must go too.
  bool cut_off = false;
  // For a result: its call, if that goes as another kind than a function's. It must outlive the call.
  const v1::ToolCall* typed_call = nullptr;
};

// What rendering one stored message gives: the message as it is sent, and what was done to it.
struct RenderResult {
  RenderedMessage sent;
  // A result's images, where a result may hold only text. They go in a user message after the results.
  RenderedMessage attachments;
  std::optional<v1::Omission> omission;
  // What was repaired, if anything.
  std::string repair;
  // It has signed or encrypted reasoning that the model could read, and that is not sent.
  bool withheld = false;
  // It refers to an item that only the provider holds.
  bool refers = false;
  // See ShapedResult.
  bool fields_unmatched = false;
  // What the agent's input options did to a user message.
  std::vector<v1::InputChange> changes;
};

// Starts loading what rendering these will read. Other sessions have pushed it out of the processor's cache.
void Prefetch(const std::vector<WindowMessage>& window);

// A pure function of its arguments. `items` are one message, or the messages of one reply. The result is kept in the
// last of them, and is valid until that is rendered again.
const RenderResult& RenderMessage(absl::Span<const WindowMessage> items, const RenderOptions& options,
                                  const Agent& agent, const Model& model);

}  // namespace contextd
