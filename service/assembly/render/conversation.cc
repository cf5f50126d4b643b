#include "service/assembly/render/conversation.h"

#include "absl/strings/str_cat.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "memory/summary/excerpts.h"
#include "memory/summary/transcript.h"
#include "service/formats/blocks.h"
#include "service/formats/reasoning.h"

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

// The message that the record follows, or 0. That is the last of those that open the conversation and outlast a fold,
// or a compaction, which voids all that comes before it.
int64_t PlaceOfRecord(const History& history, int64_t first) {
  const auto& standing = history.checkpoint->window().standing();
  int64_t place = 0;
  if (standing.empty()) return place;
  for (const Unit unit : SplitUnits(history.window)) {
    if (unit.back().sequence() < first || !std::ranges::binary_search(standing, unit.front().sequence())) continue;
    if (unit.front().sequence() <= std::max(place + 1, first) ||
        std::ranges::any_of(unit, HoldsCompaction, &WindowMessage::message))
      place = unit.back().sequence();
  }
  return place;
}

// The role of the message that must stand between two which a fold has made neighbours, if any must. Claude takes a
// system message only between a user's and a reply, and many chat templates want roles to alternate.
std::optional<v1::Role> RoleBetween(const RenderedMessage& first, const RenderedMessage& second, const Model& model) {
  const v1::Role before = first.message->role();
  const v1::Role after = second.message->role();
  const bool claude = model.format == v1::FORMAT_ANTHROPIC;
  if (before == v1::ROLE_ASSISTANT && (after == v1::ROLE_ASSISTANT || (claude && after == v1::ROLE_SYSTEM)))
    return v1::ROLE_USER;
  if (after != v1::ROLE_USER || before == v1::ROLE_ASSISTANT) return std::nullopt;
  const bool apart = before == v1::ROLE_SYSTEM ? claude : first.in_place && second.in_place;
  return apart ? std::optional(v1::ROLE_ASSISTANT) : std::nullopt;
}

class Composer {
 public:
  Composer(const Session& session, const ShownMemories& memories, const AssemblyInput& input)
      : session_(session),
        frame_(session.frame()),
        window_(session.history.checkpoint->window()),
        memories_(memories),
        input_(input),
        live_sequence_(LiveSequence(session)),
        first_(input.client != nullptr ? input.client->sequences.front() : 1),
        injection_(frame_.injections().begin()) {}

  Conversation Run() && {
    // A client that has dropped all that is folded gets none of it back.
    const bool folded = window_.folded_through() >= first_;
    if (folded) {
      v1::Omission& omission = out_.omissions.emplace_back();
      omission.set_reason(v1::OMISSION_REASON_FOLDED);
      omission.set_first_sequence(first_);
      omission.set_last_sequence(window_.folded_through());
    }
    out_.messages.reserve(1 + session_.history.window.size() + frame_.injections().size());
    record_after_ = folded || first_ == 1 ? PlaceOfRecord(session_.history, first_) : kNewest;
    const UnitRenderer renderer(session_, input_);
    const std::vector<Unit> units = SplitUnits(session_.history.window);
    for (size_t at = 0; at < units.size(); ++at) {
      if (units[at].back().sequence() >= first_) Add(absl::MakeSpan(units).subspan(at), renderer);
    }
    const size_t end = out_.messages.size();
    AddBlocksBefore(kNewest);
    if (last_ < window_.folded_through()) Bridge(end, out_.messages.size());
    if (!out_.withheld.empty()) {
      v1::Omission& dropped = out_.omissions.emplace_back();
      dropped.set_reason(v1::OMISSION_REASON_REASONING_DROPPED);
      dropped.set_first_sequence(out_.withheld.front());
      dropped.set_last_sequence(out_.withheld.back());
    }
    if (NeedsOpener()) {
      out_.messages.insert(
          out_.messages.begin(),
          RenderedMessage::Text(v1::ROLE_USER, folded ? kLeftOut : "[start of conversation]", input_.model));
    }
    for (const RenderedMessage& rendered : out_.messages) out_.slot_tokens.at(rendered.slot) += rendered.tokens;
    return std::move(out_);
  }

 private:
  static constexpr const char* kLeftOut = "[earlier messages left out]";

  // Adds the first of `units`.
  void Add(absl::Span<const Unit> units, const UnitRenderer& renderer) {
    const Unit unit = units.front();
    const int64_t sequence = unit.front().sequence();
    const auto instructs = [&](Unit each) {
      return input_.client != nullptr && each.front().message().role() == v1::ROLE_SYSTEM;
    };
    const size_t start = out_.messages.size();
    // Claude takes no user's block after a system message.
    const auto speech =
        input_.model.format == v1::FORMAT_ANTHROPIC ? std::ranges::find_if_not(units, instructs) : units.begin();
    AddBlocksBefore(sequence, speech == units.begin() ? sequence : speech[-1].back().sequence() + 1);
    const size_t first = out_.messages.size();
    renderer.Render(unit, out_);
    const bool document = input_.agent.keeps_given() && IsDocument(unit.front());
    const bool stands = instructs(unit) || std::ranges::binary_search(window_.standing(), sequence);
    for (size_t i = first; i < out_.messages.size() && sequence != live_sequence_; ++i) {
      if (stands && !document) out_.messages[i].slot = v1::SLOT_SYSTEM;
      out_.document_tokens += document ? out_.messages[i].tokens : 0;
      out_.raw_tokens += stands || document ? 0 : out_.messages[i].tokens;
    }
    if (sequence == live_sequence_) out_.messages.back().slot = v1::SLOT_TASK;
    out_.turns += IsFromPerson(unit.front().message()) && !stands && !document ? 1 : 0;
    const bool skips = input_.client != nullptr ? input_.client->HasBetween(last_, sequence)
                                                : sequence > last_ + 1 && !window_.standing().empty();
    if (skips) Bridge(start, first + 1);
    last_ = unit.back().sequence();
  }

  // The record, if it goes before message `sequence`, and the injections that go before message `end`.
  void AddBlocksBefore(int64_t sequence, int64_t end = kNewest) {
    if (record_after_ < sequence) {
      record_after_ = kNewest;
      if (const RenderedMessage& digest = RenderDigest(session_.history, input_.model); digest.message)
        out_.summary_tokens = out_.messages.emplace_back(digest).tokens;
    }
    for (; injection_ != frame_.injections().end() && injection_->after() < end; ++injection_) {
      const storage::Injection& injection = *injection_;
      const bool page = injection.kind() == storage::INJECTION_KIND_PAGE;
      if (!page && injection.request() > 0 && injection.request() < first_) continue;
      if (!injection.text().empty() || !injection.memories().empty()) {
        const RenderedMessage& added =
            out_.messages.emplace_back(RenderInjection(injection, frame_, live_sequence_, memories_, input_.model));
        const bool chosen = IsRetrieved(injection.kind()) || injection.kind() == storage::INJECTION_KIND_GUIDANCE;
        out_.page_tokens += page ? added.tokens : 0;
        if (!injection.memories().empty() || injection.today() != 0 || (chosen && added.slot == v1::SLOT_HISTORY))
          out_.added_tokens += added.tokens;
      }
      if (!IsCurrent(injection, frame_, live_sequence_)) continue;
      out_.omissions.insert(out_.omissions.end(), injection.omissions().begin(), injection.omissions().end());
    }
  }

  // Puts a marker before each message in that range which cannot follow the one before it.
  void Bridge(size_t start, size_t end) {
    std::vector<RenderedMessage>& messages = out_.messages;
    for (size_t at = std::min(end, messages.size()); at-- > std::max<size_t>(start, 1);) {
      // A block goes inside a client's message, and so does not keep two of those apart.
      size_t before = at - 1;
      while (before > 0 && !messages[before].in_place && messages[before].message->role() == v1::ROLE_USER) --before;
      const bool both_users = messages[before].message->role() == v1::ROLE_USER && messages[at].in_place;
      const std::optional<v1::Role> role =
          RoleBetween(messages[both_users ? before : at - 1], messages[at], input_.model);
      if (!role) continue;
      v1::Message marker = TextMessage(*role, kLeftOut);
      if (role == v1::ROLE_ASSISTANT) AddPlainReasoning({}, input_.model, marker);
      messages
          .insert(messages.begin() + static_cast<ptrdiff_t>(at), RenderedMessage::Of(std::move(marker), input_.model))
          ->slot = v1::SLOT_SYSTEM;
    }
  }

  bool NeedsOpener() const {
    if (out_.messages.empty()) return false;
    const RenderedMessage& opening = out_.messages.front();
    const bool as_given = opening.in_place && opening.message->sequence() == first_;
    return opening.message->role() != v1::ROLE_USER && !as_given && !HoldsCompaction(*opening.message);
  }

  const Session& session_;
  const storage::Frame& frame_;
  const storage::Window& window_;
  const ShownMemories& memories_;
  const AssemblyInput& input_;
  const int64_t live_sequence_;
  // The first message that may be sent, and the last that has been added.
  const int64_t first_;
  int64_t last_ = first_ - 1;
  int64_t record_after_ = 0;
  google::protobuf::RepeatedPtrField<storage::Injection>::const_iterator injection_;
  Conversation out_;
};

}  // namespace

Conversation RenderConversation(const Session& session, const ShownMemories& memories, const AssemblyInput& input) {
  Prefetch(session.history.window);
  return Composer(session, memories, input).Run();
}

}  // namespace contextd
