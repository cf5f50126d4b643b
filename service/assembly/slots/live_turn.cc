#include "service/assembly/slots/live_turn.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/erase_if.h"
#include "base/fingerprint.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "memory/summary/summary.h"
#include "retrieval/gate.h"
#include "retrieval/text/blocks.h"
#include "retrieval/text/cues.h"
#include "service/formats/reasoning.h"

namespace contextd {
namespace {

// A long request is searched by its two ends, where the question is.
constexpr size_t kQueryEndBytes = 500;
constexpr size_t kContextEndBytes = 100;
constexpr size_t kProposalBytes = 1000;
constexpr size_t kMostSubjects = 8;

std::string Ends(std::string text, size_t bytes) {
  if (text.size() <= 2 * bytes) return text;
  return absl::StrCat(Prefix(text, bytes), "\n", text.substr(CharacterStart(text, text.size() - bytes)));
}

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
void Instruct(storage::InjectionKind kind, std::string text, int64_t live, Session& session) {
  const storage::Injection* current = FindCurrent(kind, session.record.frame(), live);
  if (current == nullptr || current->text() != text) Inject(NewInjection(kind, std::move(text)), live, session);
}

// Whether the request would end on the assistant, or hold nothing but a digest.
bool ModelSpokeLast(const Session& session) {
  const auto& injections = session.record.frame().injections();
  for (size_t at = session.history.window.size(); at-- > 0;) {
    const WindowMessage* item = &session.history.window[at];
    if (!injections.empty() && injections.rbegin()->after() >= item->sequence() && Prompts(*injections.rbegin()))
      return false;
    const v1::Message& message = item->message();
    if (message.role() != v1::ROLE_ASSISTANT || !message.tool_calls().empty()) return false;
    if (message.interrupted() || !IsBlank(TextOf(message)) || HasProviderBlocks(message)) return true;
  }
  return injections.empty() || !Prompts(*injections.rbegin());
}

}  // namespace

void DropDeletedMemories(const ShownMemories& memories, Session& session) {
  for (storage::Injection& injection : *session.record.mutable_frame()->mutable_injections()) {
    if (EraseIf(*injection.mutable_memories(), [&](int64_t id) { return !memories.contains(id); }))
      session.AddCause(v1::EPOCH_CAUSE_MEMORY_DELETED);
  }
}

bool RetireLastTurn(const ShownMemories& memories, const Agent& agent, const Model& model, Session& session) {
  storage::Frame& frame = *session.record.mutable_frame();
  if (frame.request() == LiveSequence(session)) return false;
  const auto stale = [&](const storage::Injection& injection) {
    return injection.request() == frame.request() && IsPassing(injection.kind());
  };
  int saving = 0;
  int64_t first_changed = kNewest;
  for (const storage::Injection& injection : frame.injections()) {
    if (!stale(injection)) continue;
    if (injection.text().empty() && injection.memories().empty()) continue;
    saving += RenderInjection(injection, frame, 0, memories, model).tokens;
    first_changed = std::min(first_changed, injection.after() + 1);
  }
  if (saving == 0) return false;
  const UnitRenderer renderer(session, agent, model);
  bool reasons_before = false;
  for (const Unit unit : SplitUnits(session.history.window)) {
    const int64_t sequence = unit.front().sequence();
    if (sequence >= first_changed && sequence <= frame.sent_through()) saving -= renderer.Tokens(unit);
    if (!model.facts->binds_reasoning() || sequence < renderer.reasoning_from ||
        !HasReasoning(unit.front().message(), model))
      continue;
    // This turn's reasoning would go, and with it all before it, since there may be no gap.
    if (sequence >= first_changed && reasons_before) return false;
    reasons_before |= sequence < first_changed;
  }
  return saving > 0 && RemoveInjections(frame, stale);
}

void InjectInstructions(const v1::AssembleContextRequest& request, const std::string& output, Session& session) {
  storage::Frame& frame = *session.record.mutable_frame();
  const int64_t live = LiveSequence(session);
  if (!IsBlank(request.turn_context()) && FindCurrent(storage::INJECTION_KIND_TURN_CONTEXT, frame, live) == nullptr) {
    Inject(NewInjection(storage::INJECTION_KIND_TURN_CONTEXT, Block(Label::kTurnContext, request.turn_context())), live,
           session);
  }
  if (!output.empty()) {
    Instruct(storage::INJECTION_KIND_OUTPUT, Block(Label::kInstruction, output), live, session);
  } else {
    RemoveInjections(frame, [&](const storage::Injection& old) {
      return old.kind() == storage::INJECTION_KIND_OUTPUT && old.request() == live;
    });
  }
  if (!IsBlank(request.task()))
    Instruct(storage::INJECTION_KIND_TASK, Block(Label::kTask, request.task()), live, session);
  if (ModelSpokeLast(session)) Inject(NewInjection(storage::INJECTION_KIND_RESUME, "Continue."), live, session);
}

std::string LiveText(const v1::AssembleContextRequest& request, const Session& session) {
  const WindowMessage* live = LiveMessage(session.history.window);
  return Ends(live != nullptr ? TextOf(live->message()) : request.task(), kQueryEndBytes);
}

Question QuestionOf(const v1::AssembleContextRequest& request, const Session& session) {
  const WindowMessage* live = LiveMessage(session.history.window);
  Question question{LiveText(request, session)};
  if (live == nullptr || !IsFollowUp(question.text)) return question;

  std::vector<std::string> context;
  bool replied = false;
  for (const WindowMessage* item = live; item != session.history.window.data();) {
    const v1::Message& message = (--item)->message();
    const bool asked = message.role() == v1::ROLE_USER;
    if (!asked && (message.role() != v1::ROLE_ASSISTANT || std::exchange(replied, true))) continue;
    context.push_back(Ends(TextOf(message), kContextEndBytes));
    if (asked && !IsFollowUp(context.back())) break;
    if (context.size() > 2) break;
  }
  context.push_back(Ends(CurrentGoal(session.history.checkpoint->digest()), kContextEndBytes));
  question.context = std::string(absl::StripAsciiWhitespace(absl::StrJoin(context.rbegin(), context.rend(), "\n")));
  return question;
}

std::vector<Question> SubjectsOf(const v1::AssembleContextRequest& request, const Agent& agent,
                                 const Session& session) {
  Question question = QuestionOf(request, session);
  const WindowMessage* live = LiveMessage(session.history.window);
  if (live != nullptr && live != session.history.window.data() && HasCue(question.text, Cue::kSmallTalk)) {
    const std::string proposal = TextOf(live[-1].message());
    return {{proposal.substr(CharacterStart(proposal, proposal.size() - std::min(proposal.size(), kProposalBytes)))}};
  }
  std::vector<Question> subjects;
  for (std::string& text : agent.input().Requests(question.text)) {
    if (subjects.size() < kMostSubjects) subjects.push_back({std::move(text), question.context});
  }
  return subjects;
}

}  // namespace contextd
