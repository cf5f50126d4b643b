#include "service/assembly/slots/system_slot.h"

#include <algorithm>

#include "memory/session/message.h"
#include "memory/summary/plan.h"
#include "retrieval/text/blocks.h"
#include "service/formats/reasoning.h"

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

// Whether the session's system messages have more to them than text.
bool IsStructured(const storage::Session& record, const Model& model) {
  return std::ranges::any_of(record.preamble(), [&](const storage::Preamble& preamble) {
    const v1::Message& message = preamble.entry().message();
    return (message.has_extra() && model.Reads(message.extra())) ||
           (message.parts_size() > 1 && model.format == v1::FORMAT_ANTHROPIC) ||
           std::ranges::any_of(message.parts(), [&](const v1::Part& part) {
             return (part.has_opaque() && model.Reads(part.opaque())) ||
                    (part.has_extra() && model.Reads(part.extra()));
           });
  });
}

// Their parts as they came, among the agent's own paragraphs.
v1::Message InParts(absl::Span<const absl::string_view> before, const storage::Session& record, absl::string_view after,
                    const Model& model) {
  v1::Message prompt;
  prompt.set_role(v1::ROLE_SYSTEM);
  for (const absl::string_view text : before) {
    if (!IsBlank(text)) prompt.add_parts()->set_text(std::string(text));
  }
  for (const storage::Preamble& preamble : record.preamble()) {
    const v1::Message& message = preamble.entry().message();
    if (message.has_extra()) *prompt.mutable_extra() = message.extra();
    for (const v1::Part& part : message.parts()) {
      if (!IsBlank(part.text()) || (part.has_opaque() && model.Reads(part.opaque()))) *prompt.add_parts() = part;
    }
  }
  if (!IsBlank(after)) prompt.add_parts()->set_text(std::string(after));
  DropForeignExtras(model, prompt);
  return prompt;
}

}  // namespace

SystemSlot BuildSystemSlot(const Agent& agent, absl::string_view background, absl::string_view standing,
                           const Session& session, const Model& model) {
  SystemSlot slot;
  AddParagraph(agent.definition().safety(), slot.prompt);
  AddParagraph(background, slot.prompt);
  const size_t shared = slot.prompt.size();
  slot.before = slot.prompt;
  if (!session.record.preamble_replaces_system()) AddParagraph(agent.definition().system(), slot.before);
  slot.after = std::string(standing);
  AddParagraph(Role(agent, session.record), slot.prompt);
  AddParagraph(standing, slot.prompt);
  slot.split = model.takes_marks() && !IsBlank(background) && slot.prompt.size() > shared;
  v1::Message prompt = TextMessage(v1::ROLE_SYSTEM, slot.prompt.substr(0, slot.split ? shared : std::string::npos));
  if (slot.split) prompt.add_parts()->set_text(slot.prompt.substr(shared));
  if (slot.prompt.empty()) prompt.clear_parts();
  if (IsStructured(session.record, model)) {
    const absl::string_view own =
        session.record.preamble_replaces_system() ? absl::string_view() : agent.definition().system();
    prompt = InParts({absl::string_view(slot.prompt).substr(0, shared), own}, session.record, standing, model);
  }
  if (!prompt.parts().empty()) slot.messages.push_back(RenderedMessage::Of(std::move(prompt), model));
  if (const std::string& context = session.record.session_context(); !IsBlank(context))
    slot.messages.push_back(RenderedMessage::Text(v1::ROLE_USER, Block(Label::kSessionContext, context), model));
  if (const storage::Digest& digest = session.history.checkpoint->digest(); digest.has_plan())
    slot.messages.push_back(RenderedMessage::Text(v1::ROLE_USER, PlanBlock(digest.plan()), model));
  slot.tokens = model.facts->overhead().request();
  for (const RenderedMessage& rendered : slot.messages) slot.tokens += rendered.tokens;
  return slot;
}

}  // namespace contextd
