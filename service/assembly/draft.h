#pragma once

#include <optional>
#include <vector>

#include "service/assembly/budget.h"
#include "service/assembly/input.h"
#include "service/assembly/render/conversation.h"
#include "service/assembly/slots/offer.h"
#include "service/assembly/slots/output.h"
#include "service/assembly/slots/system_slot.h"

namespace contextd {

// One request while it is being put together, over a call's private copy of the session. Steps read it and return
// edits. Its conversation is rendered again whenever the session has changed, so it is never stale.
class Draft {
 public:
  // `input` and `session` must outlive it. `memories` are those that the frame names and that still exist.
  Draft(const AssemblyInput& input, ShownMemories memories, Session& session);

  const Session& session() const { return session_; }
  const storage::Frame& frame() const { return session_.frame(); }

  void Apply(FrameEdit edit) { session_.Apply(std::move(edit)); }
  void Apply(SessionEdit edit) { session_.Apply(std::move(edit)); }

  // The reference is valid until the next edit.
  const Conversation& conversation() const;
  // Moves it out, for a last step that changes it.
  Conversation TakeConversation();

  // The tokens that the conversation holds in one slot.
  int Tokens(v1::Slot slot) const { return conversation().Tokens(slot); }
  // The tokens in every slot.
  v1::Budget Usage() const;
  const v1::Budget& allowance() const { return budget.allowance(); }
  // What max_input leaves for history and retrieval.
  int Room() const;
  // The same, less what history will hold once it has been fitted.
  int RoomBesideHistory() const;
  // Whether the person's page has room of its own, beside the retrieved slot's allowance.
  bool HasRoomForPage() const;
  // The most that the retrieved slot may hold, with the page that it has.
  int RetrievedLimit() const { return allowance().retrieved() + (HasRoomForPage() ? conversation().page_tokens : 0); }
  // Whether the request will start an epoch for this reason.
  bool HasCause(v1::EpochCause cause) const;

  // The response schema, as it is billed.
  std::string Schema() const;

  const AssemblyInput& input;
  const int64_t live_sequence;
  const Calibration calibration;
  const bool cache_expired;

  // What the steps have decided so far that the frame does not record.
  ShownMemories memories;
  Output output;
  SystemSlot system;
  Budget budget;
  Offer offer;
  // The turn before the live one is sent again without its retrieved blocks.
  bool rewrote_last_turn = false;
  // The gate has judged a new turn.
  bool gated = false;
  // Set if the history slot, with this many tokens, could not hold the newest tool exchange.
  std::optional<int> too_small_history;

 private:
  Session& session_;
  mutable Conversation conversation_;
  // The session's revision when `conversation_` was rendered.
  mutable std::optional<int64_t> rendered_at_;
};

}  // namespace contextd
