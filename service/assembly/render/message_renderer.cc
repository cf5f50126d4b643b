#include "service/assembly/render/message_renderer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/erase_if.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "memory/summary/excerpts.h"
#include "memory/summary/quote/outcome.h"
#include "retrieval/text/blocks.h"
#include "retrieval/text/marker.h"
#include "service/assembly/shape/json.h"
#include "service/assembly/shape/result.h"
#include "service/formats/blocks.h"
#include "service/formats/dialects/dialect.h"
#include "service/formats/images.h"
#include "service/formats/reasoning.h"
#include "service/formats/tokens.h"

namespace contextd {
namespace {

constexpr size_t kRequestBytes = 1000;
// A marker would save next to nothing.
constexpr int kNeverMasked = 28;
constexpr size_t kSmallAttachmentBytes = 400;

struct Memo {
  RenderOptions options;
  size_t messages = 0;
  uint64_t agent = 0;
  const v1::Model* model = nullptr;
  v1::Format format = v1::FORMAT_UNSPECIFIED;
  bool routed = false;
  RenderResult result;
};

// Providers refuse a name with spaces or punctuation.
std::string SpeakerName(std::string name) {
  std::ranges::replace_if(
      name, [](char c) { return absl::ascii_isascii(c) && !absl::ascii_isalnum(c) && c != '-'; }, '_');
  return name;
}

// Whether a marker in place of its attachments would save anything.
bool HasBulkyAttachments(const v1::Message& message) {
  size_t bytes = 0;
  for (const v1::Part& part : message.parts()) {
    if (part.opaque().reasoning()) continue;
    if (part.has_image() || (part.has_opaque() && IsMedia(part.opaque()))) return true;
    bytes += part.opaque().json().size();
  }
  return bytes > kSmallAttachmentBytes;
}

// Providers read consecutive assistant messages as one.
storage::LogEntry Joined(absl::Span<const WindowMessage> items) {
  storage::LogEntry entry = *items.front().entry;
  v1::Message& reply = *entry.mutable_message();
  for (const WindowMessage& item : items.subspan(1)) {
    const v1::Message& next = item.message();
    for (const v1::Part& part : next.parts())
      (*reply.add_parts() = part).set_after_calls(reply.tool_calls_size() + part.after_calls());
    reply.mutable_tool_calls()->MergeFrom(next.tool_calls());
    if (next.has_extra()) *reply.mutable_extra() = next.extra();
    reply.set_interrupted(next.interrupted());
    reply.set_unfinished(next.unfinished());
    reply.set_redacted(reply.redacted() || next.redacted());
  }
  return entry;
}

class MessageRenderer {
 public:
  MessageRenderer(const storage::LogEntry& stored, const RenderOptions& options, const Agent& agent, const Model& model)
      : stored_(stored),
        original_(stored.message()),
        options_(options),
        agent_(agent),
        model_(model),
        request_(Prefix(options.request != nullptr ? TextOf(*options.request) : "", kRequestBytes)),
        pointer_(agent.names_originals() ? original_.sequence() : 0),
        masks_attachments_((options.cut_off && original_.role() == v1::ROLE_ASSISTANT) ||
                           (options.masked && HasBulkyAttachments(original_) && !SpansReplies(original_))) {}

  RenderResult Run() && {
    v1::Message message = options_.in_place                        ? InPlace()
                          : original_.role() == v1::ROLE_TOOL      ? Result()
                          : original_.role() == v1::ROLE_ASSISTANT ? Reply()
                          : original_.role() == v1::ROLE_SYSTEM    ? Instruction()
                                                                   : UserMessage();
    if (reason_ != v1::OMISSION_REASON_EMPTY_MESSAGE) {
      message.set_sequence(original_.sequence());
      DropForeignExtras(model_, message);
      result_.refers =
          std::ranges::any_of(message.parts(), [](const v1::Part& part) { return IsReference(part.opaque()); });
      const bool reasons = HasReasoning(message, model_);
      result_.sent = RenderedMessage::Of(std::move(message), model_, /*serialize=*/!options_.in_place);
      if (reasons) result_.sent.reasons_after = stored_.prefix();
      result_.sent.verbatim = reason_ == v1::OMISSION_REASON_UNSPECIFIED && result_.repair.empty() && !options_.late &&
                              !noted_ && !original_.redacted() &&
                              (options_.in_place || (original_.role() != v1::ROLE_SYSTEM && !original_.interrupted()));
    }
    result_.withheld = !result_.sent.reasons_after && HasReasoning(original_, model_);
    result_.sent.in_place = options_.in_place;
    result_.sent.without_reasoning =
        options_.in_place && (result_.withheld || (original_.redacted() && original_.role() == v1::ROLE_ASSISTANT &&
                                                   model_.binds_reasoning()));
    if (reason_ != v1::OMISSION_REASON_UNSPECIFIED) {
      v1::Omission& omission = result_.omission.emplace();
      omission.set_reason(reason_);
      omission.set_first_sequence(original_.sequence());
      omission.set_last_sequence(original_.sequence());
      omission.set_original_tokens(MessageTokens(original_, model_));
      omission.set_sent_tokens(result_.sent.tokens + result_.attachments.tokens);
      if (stored_.has_call()) omission.add_names(stored_.call().name());
    }
    return std::move(result_);
  }

 private:
  Shortening ToLimit() const { return {options_.limit, pointer_, model_.counter, request_}; }

  // Otherwise an attachment goes in a user message after the results.
  bool StaysInResult(const v1::Part& part) const {
    if (options_.late || model_.format == v1::FORMAT_UNSPECIFIED) return false;
    if (model_.format == v1::FORMAT_GEMINI) return original_.extra().format() == v1::FORMAT_GEMINI;
    return model_.format != v1::FORMAT_OPENAI_CHAT ||
           (part.opaque().format() == model_.format && !IsMedia(part.opaque()));
  }

  // The text to send in place of the original's, if it differs.
  std::optional<std::string> Changed() {
    std::optional<std::string> changed;
    if (IsFromPerson(original_) && agent_.input().enabled()) {
      InputShaper::Shaped shaped = agent_.input().Shape(stored_, pointer_, model_.counter);
      result_.changes = std::move(shaped.changes);
      if (!result_.changes.empty()) {
        changed = std::move(shaped.text);
        reason_ = v1::OMISSION_REASON_INPUT_SHAPED;
      }
    }
    if (options_.limit == 0) return changed;
    const std::string text = changed.value_or(TextOf(original_));
    if (model_.counter.Fits(text, options_.limit)) return changed;
    reason_ = v1::OMISSION_REASON_SHORTENED;
    return options_.request != nullptr ? ShortenDocument(text, ToLimit()) : ShortenProse(text, ToLimit());
  }

  void AddAttachment(const v1::Part& part, v1::Message& message) {
    if (!part.has_image() && !part.has_opaque()) return;
    const bool readable = part.has_image()
                              ? TakesImage(model_.format, part.image())
                              : model_.Reads(part.opaque()) && !(options_.late && BelongsInResult(part.opaque()));
    if (part.opaque().reasoning() ? TakesReasoning(part.opaque(), model_) : readable && !masks_attachments_) {
      *message.add_parts() = part;
    } else if (!part.opaque().reasoning()) {
      reason_ = masks_attachments_ ? v1::OMISSION_REASON_MASKED : v1::OMISSION_REASON_OTHER_FORMAT;
      // A provider's own tool leaves a run of blocks.
      if (original_.role() == v1::ROLE_ASSISTANT && std::exchange(marked_, true)) return;
      message.add_parts()->set_text(Marker(part.has_image() ? "image" : "attachment", pointer_));
    }
  }

  // The speaker, the text and the attachments.
  v1::Message Speech() {
    v1::Message message;
    message.set_role(original_.role());
    message.set_name(SpeakerName(original_.name()));
    if (original_.has_extra()) *message.mutable_extra() = original_.extra();
    const std::optional<std::string> changed = Changed();
    if (changed) message.add_parts()->set_text(*changed);
    for (const v1::Part& part : original_.parts()) {
      // Gemini signs an empty text at the end of a stream.
      const bool is_signed =
          part.has_text() && model_.format == v1::FORMAT_GEMINI && part.extra().format() == model_.format;
      if (!changed && (!IsBlank(part.text()) || is_signed)) *message.add_parts() = part;
      AddAttachment(part, message);
    }
    return message;
  }

  // A marker, with what failed if anything did. Unset if the text is hardly longer than that.
  std::optional<std::string> Masked(absl::string_view what, const std::string& whole) {
    std::string marker = Marker(what, pointer_);
    if (!masks_attachments_ && model_.counter.Fits(whole, kNeverMasked)) return std::nullopt;
    reason_ = v1::OMISSION_REASON_MASKED;
    const std::string failure = FailureLines(whole, original_.is_error());
    return failure.empty() || options_.limit > 0 ? marker : absl::StrCat(marker, "\n", failure);
  }

  std::string WithChangedNote(std::string text) {
    if (options_.changed_in == 0) return text;
    noted_ = true;
    return absl::StrCat(kChangedNote, "\n", text);
  }

  std::optional<std::string> MaskedHarnessText() {
    if (!options_.masked || !IsFromHarness(original_)) return std::nullopt;
    return Masked(stored_.answers_command() ? "output" : "notice", TextOf(original_));
  }

  v1::Message UserMessage() {
    if (std::optional<std::string> marker = MaskedHarnessText()) return TextMessage(v1::ROLE_USER, *std::move(marker));
    v1::Message message = Speech();
    if (options_.changed_in > 0) message = TextMessage(v1::ROLE_USER, WithChangedNote(TextOf(message)));
    if (message.parts().empty()) {
      result_.repair = "is empty, and is sent as a placeholder";
      message.add_parts()->set_text("[empty message]");
    }
    return message;
  }

  // Only the system role can carry a provider's own blocks, such as one that adds a tool.
  v1::Message Instruction() {
    const auto is_own = [&](const v1::Part& part) {
      return (part.has_opaque() && model_.Reads(part.opaque())) || (part.has_extra() && model_.Reads(part.extra()));
    };
    if (model_.format != v1::FORMAT_GEMINI && !masks_attachments_ &&
        (std::ranges::any_of(original_.parts(), is_own) ||
         (original_.has_extra() && model_.Reads(original_.extra())))) {
      if (v1::Message message = Speech(); !message.parts().empty() || model_.format == v1::FORMAT_ANTHROPIC)
        return message;
    }
    return TextMessage(v1::ROLE_USER, Block(Label::kInstruction, Changed().value_or(TextOf(original_))));
  }

  v1::Message Reply() {
    v1::Message message = Speech();
    if (original_.interrupted()) {
      if (message.parts().empty() || !message.parts().rbegin()->has_text()) message.add_parts();
      std::string& text = *message.mutable_parts()->rbegin()->mutable_text();
      text += text.empty() ? "[interrupted]" : " [interrupted]";
    }
    for (const v1::ToolCall& call : original_.tool_calls()) *message.add_tool_calls() = Call(call);
    // These ask the model to go on, and are refused anywhere but at the end.
    if (!options_.open_ended && OpaqueIn(v1::FORMAT_OPENAI_CHAT, message.extra())["prefix"].text != "false")
      RemoveExtra({"prefix", "partial"}, message);
    message.set_unfinished(options_.open_ended);
    const bool reasons = options_.with_reasoning && !options_.masked;
    const bool drops = !reasons || reason_ == v1::OMISSION_REASON_SHORTENED || original_.interrupted() ||
                       (options_.as_functions && model_.format == v1::FORMAT_OPENAI_RESPONSES) || options_.cut_off;
    if ((drops && CanDropReasoning(message)) || !IsReasoningAttached(original_, model_))
      DropReasoning(options_.with_reasoning, model_, message);
    EraseIf(*message.mutable_parts(),
            [](const v1::Part& part) { return part.has_text() && IsBlank(part.text()) && !part.has_extra(); });
    const auto says_nothing = [](const v1::Part& part) {
      return part.opaque().reasoning() || (part.has_text() && IsBlank(part.text()));
    };
    if (message.tool_calls().empty() && std::ranges::all_of(message.parts(), says_nothing))
      reason_ = v1::OMISSION_REASON_EMPTY_MESSAGE;
    AddPlainReasoning(reasons ? original_ : v1::Message::default_instance(), model_, message);
    return message;
  }

  v1::ToolCall Call(v1::ToolCall call) {
    call.set_name(model_.NameOf(call.name()));
    if (options_.as_functions && !call.type().empty()) {
      call.clear_type();
      call.clear_extra();
    }
    if (options_.cut_off) RemoveExtra({"caller"}, call);
    if (IsBlank(call.arguments_json())) {
      call.set_arguments_json("{}");
    } else if (!Json::Parse(call.arguments_json()).value_or(Json{}).is_object()) {
      result_.repair = "has call arguments that are not a JSON object; they are sent inside one";
      call.set_arguments_json(Json::Object().Add("invalid_json", Json::String(call.arguments_json())).Dump());
    }
    if (options_.masked) MaskCall(call);
    return call;
  }

  void MaskCall(v1::ToolCall& call) {
    std::string masked = MaskArguments(call.arguments_json(), pointer_, model_.counter);
    if (masked != call.arguments_json()) reason_ = v1::OMISSION_REASON_MASKED;
    call.set_arguments_json(std::move(masked));
  }

  // The text to send in place of a result's own, if it differs.
  std::optional<std::string> ChangedResult(const std::string& whole) {
    const std::string& tool = stored_.call().name();
    if (options_.masked) {
      if (std::optional<std::string> marker = Masked(absl::StrCat("result of ", tool), whole)) return marker;
    }
    if (IsBlank(whole)) return std::nullopt;
    ShapedResult shaped = ShapeResult(whole, agent_.OptionsFor(tool), ToLimit());
    result_.fields_unmatched = shaped.fields_unmatched;
    if (shaped.reason != v1::OMISSION_REASON_UNSPECIFIED) reason_ = shaped.reason;
    std::string text = WithChangedNote(std::move(shaped.text));
    return text == whole ? std::nullopt : std::optional(std::move(text));
  }

  void AddResultContent(v1::Message& message) {
    const std::string whole = TextOf(original_);
    const std::optional<std::string> changed = ChangedResult(whole);
    const bool hidden = reason_ == v1::OMISSION_REASON_MASKED;
    // A kind of result that is not a function's may be empty, and may give each part a meaning.
    const bool typed = options_.typed_call != nullptr && original_.has_extra();
    const auto is_plain = [](const v1::Part& part) { return part.has_text() && !part.has_extra(); };
    const bool in_parts = !changed && (typed || !std::ranges::all_of(original_.parts(), is_plain));
    if (changed || (!in_parts && !IsBlank(whole))) message.add_parts()->set_text(changed.value_or(whole));
    v1::Message moved =
        TextMessage(v1::ROLE_USER, absl::StrCat("[attached to the result of ", stored_.call().name(), "]"));
    for (const v1::Part& part : original_.parts()) {
      if (in_parts && part.has_text() && (typed || !IsBlank(part.text()))) *message.add_parts() = part;
      if (!hidden) AddAttachment(part, StaysInResult(part) ? message : moved);
    }
    const bool moves = moved.parts_size() > 1;
    if (message.parts().empty() && !typed) message.add_parts()->set_text(moves ? "[attached below]" : "[empty result]");
    if (!moves) return;
    DropForeignExtras(model_, moved);
    result_.attachments = RenderedMessage::Of(std::move(moved), model_);
  }

  v1::Message Result() {
    const storage::CallRef& call = stored_.call();
    v1::Message message;
    message.set_role(v1::ROLE_TOOL);
    message.set_tool_call_id(call.id());
    message.set_name(model_.NameOf(call.name()));
    message.set_is_error(original_.is_error());
    if (original_.has_extra()) *message.mutable_extra() = original_.extra();
    if (options_.cut_off) RemoveExtra({"caller"}, message);
    MatchKind(options_.typed_call, message);
    if (IsRigid(message)) {
      *message.mutable_parts() = original_.parts();
    } else {
      AddResultContent(message);
    }
    if (!options_.late) return message;
    return TextMessage(v1::ROLE_USER,
                       Block(Label::kLateResult, absl::StrCat(call.name(), " (", call.id(), "):\n", TextOf(message))));
  }

  // The text to send in place of any kind of message's own, if it differs.
  std::optional<std::string> ChangedInPlace() {
    const std::string whole = TextOf(original_);
    if (original_.role() == v1::ROLE_TOOL) return IsRigid(original_) ? std::nullopt : ChangedResult(whole);
    if (std::optional<std::string> marker = MaskedHarnessText()) return marker;
    std::optional<std::string> text = Changed();
    if (options_.changed_in > 0) text = WithChangedNote(text.value_or(whole));
    if (!masks_attachments_ || original_.role() != v1::ROLE_USER) return text;
    reason_ = v1::OMISSION_REASON_MASKED;
    return absl::StrCat(text.value_or(whole), whole.empty() ? "" : "\n", Marker("attachment", pointer_));
  }

  v1::Message InPlace() {
    v1::Message message = original_;
    if (original_.role() == v1::ROLE_TOOL) message.set_name(stored_.call().name());
    if (!options_.with_reasoning)
      EraseIf(*message.mutable_parts(), [](const v1::Part& part) { return part.opaque().reasoning(); });
    if (!IsConversation(original_)) return message;
    if (std::optional<std::string> text = ChangedInPlace()) {
      const bool hides = reason_ == v1::OMISSION_REASON_MASKED;
      EraseIf(*message.mutable_parts(), [&](const v1::Part& part) { return hides || part.has_text(); });
      message.add_parts()->set_text(*std::move(text));
    }
    for (v1::ToolCall& call : *message.mutable_tool_calls()) {
      if (options_.masked && Json::Parse(call.arguments_json()).value_or(Json{}).is_object()) MaskCall(call);
    }
    return message;
  }

  const storage::LogEntry& stored_;
  const v1::Message& original_;
  const RenderOptions& options_;
  const Agent& agent_;
  const Model& model_;
  const std::string request_;
  // See Marker.
  const int64_t pointer_;
  const bool masks_attachments_;
  RenderResult result_;
  bool marked_ = false;
  bool noted_ = false;
  v1::OmissionReason reason_ = v1::OMISSION_REASON_UNSPECIFIED;
};

}  // namespace

void Prefetch(const std::vector<WindowMessage>& window) {
  for (const WindowMessage& item : window) {
    __builtin_prefetch(&item.message());
    const auto* memo = static_cast<const Memo*>(item.memo.get());
    if (memo == nullptr) continue;
    __builtin_prefetch(&memo->result.withheld);
    __builtin_prefetch(memo->result.sent.message.get());
    __builtin_prefetch(memo->result.sent.json.data());
  }
}

const RenderResult& RenderMessage(absl::Span<const WindowMessage> items, const RenderOptions& options,
                                  const Agent& agent, const Model& model) {
  const WindowMessage& item = items.back();
  const auto* memo = static_cast<const Memo*>(item.memo.get());
  if (memo == nullptr || memo->options != options || memo->messages != items.size() ||
      memo->agent != agent.fingerprint() || memo->model != model.facts || memo->format != model.format ||
      memo->routed != model.routed) {
    RenderResult result = items.size() == 1 ? MessageRenderer(*item.entry, options, agent, model).Run()
                                            : MessageRenderer(Joined(items), options, agent, model).Run();
    item.memo = std::make_shared<Memo>(
        Memo{options, items.size(), agent.fingerprint(), model.facts, model.format, model.routed, std::move(result)});
  }
  return static_cast<const Memo*>(item.memo.get())->result;
}

}  // namespace contextd
