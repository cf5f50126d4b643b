#pragma once

#include <string>
#include <vector>

#include "service/assembly/render/message_renderer.h"

namespace contextd {

// What opens every request of a session.
struct SystemSlot {
  // Safety rules, the shared background, the role, then the standing output instruction.
  std::string prompt;
  // Its parts before and after the session's own system messages.
  std::string before;
  std::string after;
  // The prompt, the session's context and its plan.
  std::vector<RenderedMessage> messages;
  // The shared background ends the first part of the prompt's message, so that it can be marked for the cache.
  bool split = false;
  // With the request's own overhead.
  int tokens = 0;
};

SystemSlot BuildSystemSlot(const Agent& agent, absl::string_view background, absl::string_view standing,
                           const Session& session, const Model& model);

}  // namespace contextd
