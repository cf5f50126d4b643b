#include "service/assembly/render/conversation.h"

#include "absl/strings/str_cat.h"
#include "memory/session/typed.h"
#include "memory/summary/excerpts.h"
#include "memory/summary/transcript.h"

namespace contextd {
namespace {

struct DigestMemo {
  std::shared_ptr<const storage::Checkpoint> checkpoint;
  const v1::Model* model = nullptr;
  v1::Format format = v1::FORMAT_UNSPECIFIED;
  RenderedMessage rendered;
};

const RenderedMessage& RenderDigest(const History& history, const Model& model) {
  const auto* memo = static_cast<const DigestMemo*>(history.memo.get());
  if (memo == nullptr || memo->checkpoint != history.checkpoint || memo->model != model.facts ||
      memo->format != model.format) {
    std::string text = DigestBlock(history.checkpoint->digest(), history.checkpoint->window());
    // The record comes last, since it says what happened after each of these texts.
    if (const std::string excerpts = ExcerptsBlock(history.checkpoint->digest()); !excerpts.empty())
      text = absl::StrCat(excerpts, text.empty() ? "" : "\n", text);
    history.memo = std::make_shared<DigestMemo>(
        DigestMemo{history.checkpoint, model.facts, model.format,
                   text.empty() ? RenderedMessage{} : RenderedMessage::Text(v1::ROLE_USER, std::move(text), model)});
  }
  return static_cast<const DigestMemo*>(history.memo.get())->rendered;
}

}  // namespace

Conversation RenderConversation(const Session& session, const ShownMemories& memories, const Agent& agent,
                                const Model& model) {
  const storage::Frame& frame = session.frame();
  const storage::Checkpoint& checkpoint = *session.history.checkpoint;
  const int64_t folded_through = checkpoint.window().folded_through();
  Prefetch(session.history.window);
  const int64_t live_sequence = LiveSequence(session);
  Conversation out;
  if (folded_through > 0) {
    v1::Omission& folded = out.omissions.emplace_back();
    folded.set_reason(v1::OMISSION_REASON_FOLDED);
    folded.set_first_sequence(1);
    folded.set_last_sequence(folded_through);
  }
  out.messages.reserve(1 + session.history.window.size() + frame.injections().size());
  if (const RenderedMessage& digest = RenderDigest(session.history, model); digest.message)
    out.summary_tokens = out.messages.emplace_back(digest).tokens;

  auto injection = frame.injections().begin();
  const auto inject_before = [&](int64_t sequence) {
    for (; injection != frame.injections().end() && injection->after() < sequence; ++injection) {
      if (!injection->text().empty() || !injection->memories().empty()) {
        out.messages.push_back(RenderInjection(*injection, frame, live_sequence, memories, model));
        const bool chosen = IsRetrieved(injection->kind()) || injection->kind() == storage::INJECTION_KIND_GUIDANCE;
        if (!injection->memories().empty() || (chosen && out.messages.back().slot == v1::SLOT_HISTORY))
          out.added_tokens += out.messages.back().tokens;
      }
      if (!IsCurrent(*injection, frame, live_sequence)) continue;
      out.omissions.insert(out.omissions.end(), injection->omissions().begin(), injection->omissions().end());
    }
  };
  const UnitRenderer renderer(session, agent, model);
  for (const Unit unit : SplitUnits(session.history.window)) {
    inject_before(unit.front().sequence());
    const size_t first = out.messages.size();
    renderer.Render(unit, out);
    out.turns += IsFromPerson(unit.front().message()) ? 1 : 0;
    if (unit.front().sequence() == live_sequence) {
      out.messages.back().slot = v1::SLOT_TASK;
      continue;
    }
    for (size_t i = first; i < out.messages.size(); ++i) out.raw_tokens += out.messages[i].tokens;
  }
  inject_before(kNewest);
  if (!out.withheld.empty()) {
    v1::Omission& dropped = out.omissions.emplace_back();
    dropped.set_reason(v1::OMISSION_REASON_REASONING_DROPPED);
    dropped.set_first_sequence(out.withheld.front());
    dropped.set_last_sequence(out.withheld.back());
  }

  if (!out.messages.empty() && out.messages.front().message->role() != v1::ROLE_USER) {
    out.messages.insert(
        out.messages.begin(),
        RenderedMessage::Text(v1::ROLE_USER,
                              folded_through > 0 ? "[earlier messages left out]" : "[start of conversation]", model));
  }
  return out;
}

}  // namespace contextd
