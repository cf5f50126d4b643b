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
  // For a result: the person's message that it was fetched for, or null. It must outlive the call.
  const v1::Message* request = nullptr;
  bool with_reasoning = false;
  // A result that cannot follow its call, and so goes as a user's block.
  bool late = false;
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
  // See ShapedResult.
  bool fields_unmatched = false;
  // What the agent's input options did to a user message.
  std::vector<v1::InputChange> changes;
};

// Starts loading what rendering these will read. Other sessions have pushed it out of the processor's cache.
void Prefetch(const std::vector<WindowMessage>& window);

// A pure function of its arguments. The result is kept in the item, and is valid until the item's next RenderMessage.
const RenderResult& RenderMessage(const WindowMessage& item, const RenderOptions& options, const Agent& agent,
                                  const Model& model);

}  // namespace contextd
