#include "service/assembly/slots/system_slot.h"

#include "memory/session/message.h"
#include "memory/summary/plan.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

void AddParagraph(absl::string_view text, std::string& prompt) {
  if (!IsBlank(text)) absl::StrAppend(&prompt, prompt.empty() ? "" : "\n\n", text);
}

// The agent's prompt, then the session's own system messages; or those alone, for a whole-history caller.
std::string Role(const Agent& agent, const storage::Session& record) {
  std::string role = record.preamble_replaces_system() ? "" : agent.definition().system();
  for (const storage::Preamble& preamble : record.preamble()) {
    if (const std::string text = TextOf(preamble.entry().message()); text != role) AddParagraph(text, role);
  }
  return role;
}

}  // namespace

SystemSlot BuildSystemSlot(const Agent& agent, absl::string_view background, absl::string_view standing,
                           const Session& session, const Model& model) {
  SystemSlot slot;
  AddParagraph(agent.definition().safety(), slot.prompt);
  AddParagraph(background, slot.prompt);
  const size_t shared = slot.prompt.size();
  AddParagraph(Role(agent, session.record), slot.prompt);
  AddParagraph(standing, slot.prompt);
  slot.split = model.takes_marks() && !IsBlank(background) && slot.prompt.size() > shared;
  v1::Message prompt = TextMessage(v1::ROLE_SYSTEM, slot.prompt.substr(0, slot.split ? shared : std::string::npos));
  if (slot.split) prompt.add_parts()->set_text(slot.prompt.substr(shared));
  if (!slot.prompt.empty()) slot.messages.push_back(RenderedMessage::Of(std::move(prompt), model));
  if (const std::string& context = session.record.session_context(); !IsBlank(context))
    slot.messages.push_back(RenderedMessage::Text(v1::ROLE_USER, Block(Label::kSessionContext, context), model));
  if (const storage::Digest& digest = session.history.checkpoint->digest(); digest.has_plan())
    slot.messages.push_back(RenderedMessage::Text(v1::ROLE_USER, PlanBlock(digest.plan()), model));
  slot.tokens = model.facts->overhead().request();
  for (const RenderedMessage& rendered : slot.messages) slot.tokens += rendered.tokens;
  return slot;
}

}  // namespace contextd
