#include "service/assembly/draft.h"

#include <algorithm>

#include "service/assembly/prompt_cache.h"
#include "service/formats/fit.h"

namespace contextd {

Draft::Draft(const AssemblyInput& input, ShownMemories memories, Session& session)
    : input(input),
      live_sequence(LiveSequence(session)),
      calibration(session.frame(), input.model),
      cache_expired(HasCacheExpired(session, input.params, input.model)),
      memories(std::move(memories)),
      session_(session) {}

const Conversation& Draft::conversation() const {
  if (rendered_at_ != session_.revision) {
    conversation_ = RenderConversation(session_, memories, input);
    rendered_at_ = session_.revision;
  }
  return conversation_;
}

Conversation Draft::TakeConversation() {
  conversation();
  rendered_at_.reset();
  return std::move(conversation_);
}

v1::Budget Draft::Usage() const {
  v1::Budget usage;
  usage.set_system(system.tokens + Tokens(v1::SLOT_SYSTEM));
  usage.set_tools(offer.tokens);
  usage.set_history(Tokens(v1::SLOT_HISTORY));
  usage.set_retrieved(Tokens(v1::SLOT_RETRIEVED));
  usage.set_task(Tokens(v1::SLOT_TASK));
  usage.set_guidance(Tokens(v1::SLOT_GUIDANCE));
  return usage;
}

int Draft::Room() const {
  return allowance().max_input() - system.tokens - offer.tokens - Tokens(v1::SLOT_SYSTEM) - Tokens(v1::SLOT_TASK) -
         Tokens(v1::SLOT_GUIDANCE);
}

int Draft::RoomBesideHistory() const {
  return Room() - std::min(Tokens(v1::SLOT_HISTORY), allowance().history() + conversation().document_tokens);
}

bool Draft::HasRoomForPage() const {
  return input.agent.settings().automatic() && !input.agent.definition().budget().has_retrieved();
}

bool Draft::HasCause(v1::EpochCause cause) const { return std::ranges::count(frame().causes(), cause) > 0; }

std::string Draft::Schema() const {
  const bool native = !output.schema.is_null() && HasFieldFor(output.schema, input.model);
  return native ? output.schema.Dump() : input.params.schema;
}

}  // namespace contextd
