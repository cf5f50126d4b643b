#include "service/assembly/slots/live_turn.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/fingerprint.h"
#include "memory/session/message.h"
#include "retrieval/text/blocks.h"
#include "service/formats/blocks.h"
#include "service/formats/reasoning.h"

namespace contextd {
namespace {

storage::Injection NewInjection(storage::InjectionKind kind, std::string text) {
  storage::Injection injection;
  injection.set_kind(kind);
  injection.set_text(std::move(text));
  return injection;
}

bool Prompts(const storage::Injection& injection) {
  return injection.kind() == storage::INJECTION_KIND_TASK || injection.kind() == storage::INJECTION_KIND_RESUME;
}

// Injects it unless the turn has it already.
void Instruct(storage::InjectionKind kind, std::string text, const Draft& draft, FrameEdit& edit) {
  const storage::Injection* current = FindCurrent(kind, draft.frame(), draft.live_sequence);
  if (current == nullptr || current->text() != text) Inject(NewInjection(kind, std::move(text)), draft.session(), edit);
}

bool HasOpenCalls(const Session& session) {
  const auto& open = session.record.open_calls();
  return !open.empty() && open.rbegin()->sequence() >= session.record.last_speech();
}

// Whether the request would end on a finished reply, or hold nothing but a digest.
bool ModelSpokeLast(const Session& session, const AssemblyInput& input) {
  const auto& injections = session.frame().injections();
  for (size_t at = session.history.window.size(); at-- > 0;) {
    const WindowMessage* item = &session.history.window[at];
    if (!injections.empty() && injections.rbegin()->after() >= item->sequence() && Prompts(*injections.rbegin()))
      return false;
    const v1::Message& message = item->message();
    if (message.role() != v1::ROLE_ASSISTANT || !message.tool_calls().empty()) return false;
    if (HasOpenCalls(session) || IsContinued(message, input.model, input.params)) return false;
    if (message.interrupted() || !IsBlank(TextOf(message)) || HasProviderBlocks(message)) return true;
  }
  return injections.empty() || !Prompts(*injections.rbegin());
}

}  // namespace

FrameEdit DropDeletedMemories(const Draft& draft) {
  FrameEdit edit;
  for (const storage::Injection& injection : draft.frame().injections()) {
    std::ranges::copy_if(injection.memories(), std::back_inserter(edit.deleted_memories),
                         [&](int64_t id) { return !draft.memories.contains(id); });
  }
  if (!edit.deleted_memories.empty()) edit.causes = {v1::EPOCH_CAUSE_MEMORY_DELETED};
  return edit;
}

FrameEdit ChoosePassagesAgain(const Draft& draft) {
  const auto follows_request = [](const storage::Cut& cut) { return cut.given() && cut.limit() > 0; };
  if (draft.frame().request() == draft.live_sequence ||
      std::ranges::none_of(draft.session().history.checkpoint->window().cuts(), follows_request))
    return {};
  return {.causes = {v1::EPOCH_CAUSE_CONTENT_REPLACED}};
}

FrameEdit RetireLastTurn(const Draft& draft) {
  const storage::Frame& frame = draft.frame();
  const Model& model = draft.input.model;
  if (frame.request() == draft.live_sequence) return {};
  const auto stale = [&](const storage::Injection& injection) {
    return injection.request() == frame.request() && IsPassing(injection.kind());
  };
  int saving = 0;
  int64_t first_changed = kNewest;
  for (const storage::Injection& injection : frame.injections()) {
    if (!stale(injection)) continue;
    if (injection.text().empty() && injection.memories().empty()) continue;
    saving += RenderInjection(injection, frame, 0, draft.memories, model).tokens;
    first_changed = std::min(first_changed, injection.after() + 1);
  }
  if (saving == 0) return {};
  const UnitRenderer renderer(draft.session(), draft.input);
  bool reasons_before = false;
  for (const Unit unit : SplitUnits(draft.session().history.window)) {
    const int64_t sequence = unit.front().sequence();
    if (sequence >= first_changed && sequence <= frame.sent_through()) saving -= renderer.Tokens(unit);
    if (!model.binds_reasoning() || sequence < renderer.reasoning_from || !HasReasoning(unit.front().message(), model))
      continue;
    // This turn's reasoning would go, and with it all before it, since there may be no gap.
    if (sequence >= first_changed && reasons_before) return {};
    reasons_before |= sequence < first_changed;
  }
  if (saving <= 0) return {};
  return {.removed_injections = FindInjections(frame, stale)};
}

FrameEdit InjectInstructions(const Draft& draft) {
  const v1::AssembleContextRequest& request = draft.input.request;
  FrameEdit edit;
  if (!IsBlank(request.turn_context()) &&
      FindCurrent(storage::INJECTION_KIND_TURN_CONTEXT, draft.frame(), draft.live_sequence) == nullptr) {
    Inject(NewInjection(storage::INJECTION_KIND_TURN_CONTEXT, Block(Label::kTurnContext, request.turn_context())),
           draft.session(), edit);
  }
  if (!draft.output.instruction.empty()) {
    Instruct(storage::INJECTION_KIND_OUTPUT, Block(Label::kInstruction, draft.output.instruction), draft, edit);
  } else {
    edit.removed_injections = FindInjections(draft.frame(), [&](const storage::Injection& old) {
      return old.kind() == storage::INJECTION_KIND_OUTPUT && old.request() == draft.live_sequence;
    });
  }
  if (!IsBlank(request.task()))
    Instruct(storage::INJECTION_KIND_TASK, Block(Label::kTask, request.task()), draft, edit);
  return edit;
}

FrameEdit PromptToGoOn(const Draft& draft) {
  FrameEdit edit;
  if (draft.input.client == nullptr && ModelSpokeLast(draft.session(), draft.input))
    Inject(NewInjection(storage::INJECTION_KIND_RESUME, kNoReply), draft.session(), edit);
  return edit;
}

}  // namespace contextd
