#include "service/assembly/render/message_renderer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "memory/summary/excerpts.h"
#include "memory/summary/quote/outcome.h"
#include "retrieval/text/blocks.h"
#include "retrieval/text/marker.h"
#include "service/assembly/shape/json.h"
#include "service/assembly/shape/result.h"
#include "service/formats/images.h"
#include "service/formats/reasoning.h"
#include "service/formats/tokens.h"
#include "service/formats/tools.h"

namespace contextd {
namespace {

constexpr size_t kRequestBytes = 1000;
constexpr size_t kCacheLine = 64;
// Past this, the processor sees the pattern itself.
constexpr size_t kPrefetched = 512;

struct Memo {
  RenderOptions options;
  uint64_t agent = 0;
  const v1::Model* model = nullptr;
  v1::Format format = v1::FORMAT_UNSPECIFIED;
  RenderResult result;
};

// Providers refuse a name with spaces or punctuation. A speaker's may be in any script; a tool's must be ASCII.
enum class NameOf : uint8_t { kSpeaker, kTool };

std::string LegalName(const std::string& name, NameOf owner) {
  const bool is_tool = owner == NameOf::kTool;
  std::string legal = name;
  std::ranges::replace_if(
      legal, [&](char c) { return absl::ascii_isascii(c) ? !absl::ascii_isalnum(c) && c != '-' : is_tool; }, '_');
  return is_tool ? legal.substr(0, kLongestName) : legal;
}

std::string ToolName(const std::string& name, const Model& model) {
  const bool bad_start = model.format == v1::FORMAT_GEMINI && (absl::ascii_isdigit(name[0]) || name[0] == '-');
  return LegalName(bad_start ? "_" + name : name, NameOf::kTool);
}

class MessageRenderer {
 public:
  MessageRenderer(const storage::LogEntry& stored, const RenderOptions& options, const Agent& agent, const Model& model)
      : stored_(stored), original_(stored.message()), options_(options), agent_(agent), model_(model) {}

  RenderResult Run() && {
    v1::Message message = original_.role() == v1::ROLE_TOOL        ? Result()
                          : original_.role() == v1::ROLE_ASSISTANT ? Reply()
                          : original_.role() == v1::ROLE_SYSTEM    ? Instruction()
                                                                   : UserMessage();
    if (reason_ != v1::OMISSION_REASON_EMPTY_MESSAGE) {
      message.set_sequence(original_.sequence());
      DropForeignExtras(model_, message);
      const bool reasons = HasReasoning(message, model_);
      result_.sent = RenderedMessage::Of(std::move(message), model_);
      if (reasons) result_.sent.reasons_after = stored_.prefix();
      result_.sent.verbatim = reason_ == v1::OMISSION_REASON_UNSPECIFIED && result_.repair.empty() && !options_.late &&
                              !noted_ && original_.role() != v1::ROLE_SYSTEM && !original_.redacted() &&
                              !original_.interrupted();
    }
    result_.withheld = !result_.sent.reasons_after && HasReasoning(original_, model_);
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
  Shortening ToLimit() const { return {options_.limit, original_.sequence(), model_.counter}; }

  bool holds_attachments() const {
    return !options_.late && (model_.format == v1::FORMAT_ANTHROPIC || model_.format == v1::FORMAT_OPENAI_RESPONSES);
  }

  // The text to send in place of the original's, if it differs.
  std::optional<std::string> Changed() {
    std::optional<std::string> changed;
    if (IsFromPerson(original_) && agent_.input().enabled()) {
      InputShaper::Shaped shaped = agent_.input().Shape(stored_, model_.counter);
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
    return ShortenProse(text, ToLimit());
  }

  void AddAttachment(const v1::Part& part, v1::Message& message) {
    if (!part.has_image() && !part.has_opaque()) return;
    const bool readable = part.has_image() ? TakesImage(model_.format, part.image()) : model_.Reads(part.opaque());
    if (readable && (!options_.masked || part.opaque().reasoning())) {
      *message.add_parts() = part;
    } else if (!part.opaque().reasoning()) {
      reason_ = options_.masked ? v1::OMISSION_REASON_MASKED : v1::OMISSION_REASON_OTHER_FORMAT;
      // A provider's own tool leaves a run of blocks.
      if (original_.role() == v1::ROLE_ASSISTANT && std::exchange(marked_, true)) return;
      message.add_parts()->set_text(Marker(part.has_image() ? "image" : "attachment", original_.sequence()));
    }
  }

  // The speaker, the text and the attachments.
  v1::Message Speech() {
    v1::Message message;
    message.set_role(original_.role());
    message.set_name(LegalName(original_.name(), NameOf::kSpeaker));
    const std::optional<std::string> changed = Changed();
    if (changed) message.add_parts()->set_text(*changed);
    for (const v1::Part& part : original_.parts()) {
      if (!changed && !IsBlank(part.text())) *message.add_parts() = part;
      AddAttachment(part, message);
    }
    return message;
  }

  // A marker, with what failed if anything did. Unset if the text is hardly longer than that.
  std::optional<std::string> Masked(absl::string_view what, const std::string& whole) {
    std::string marker = Marker(what, original_.sequence());
    const bool attached = !std::ranges::all_of(original_.parts(), &v1::Part::has_text);
    if (!attached && model_.counter.Fits(whole, 2 * model_.counter.Count(marker))) return std::nullopt;
    reason_ = v1::OMISSION_REASON_MASKED;
    const std::string failure = FailureLines(whole, original_.is_error());
    return failure.empty() || options_.limit > 0 ? marker : absl::StrCat(marker, "\n", failure);
  }

  std::string WithChangedNote(std::string text) {
    if (options_.changed_in == 0) return text;
    noted_ = true;
    return absl::StrCat(ChangedNote(options_.changed_in), "\n", text);
  }

  v1::Message UserMessage() {
    if (options_.masked && IsFromHarness(original_)) {
      if (std::optional<std::string> marker =
              Masked(stored_.answers_command() ? "output" : "notice", TextOf(original_)))
        return TextMessage(v1::ROLE_USER, *std::move(marker));
    }
    v1::Message message = Speech();
    if (options_.changed_in > 0) message = TextMessage(v1::ROLE_USER, WithChangedNote(TextOf(message)));
    if (message.parts().empty()) {
      result_.repair = "is empty, and is sent as a placeholder";
      message.add_parts()->set_text("[empty message]");
    }
    return message;
  }

  v1::Message Instruction() {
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
    const bool reasons = options_.with_reasoning && !options_.masked;
    if (!reasons || reason_ == v1::OMISSION_REASON_SHORTENED || original_.interrupted() ||
        !IsReasoningAttached(original_, model_)) {
      DropReasoning(options_.with_reasoning, model_, message);
    }
    if (message.tool_calls().empty() &&
        std::ranges::all_of(message.parts(), [](const v1::Part& part) { return part.opaque().reasoning(); })) {
      reason_ = v1::OMISSION_REASON_EMPTY_MESSAGE;
    }
    if (model_.facts->sends_reasoning() && model_.in_chat()) {  // Such a model needs the field even when it is empty.
      std::string& reasoning = *message.add_parts()->mutable_reasoning();
      for (const v1::Part& part : original_.parts()) reasoning += reasons ? part.reasoning() : "";
    }
    return message;
  }

  v1::ToolCall Call(v1::ToolCall call) {
    call.set_name(ToolName(call.name(), model_));
    if (IsBlank(call.arguments_json())) {
      call.set_arguments_json("{}");
    } else if (!Json::Parse(call.arguments_json()).value_or(Json{}).is_object()) {
      result_.repair = "has call arguments that are not a JSON object; they are sent inside one";
      call.set_arguments_json(Json::Object().Add("invalid_json", Json::String(call.arguments_json())).Dump());
    }
    if (!options_.masked) return call;
    std::string masked = MaskArguments(call.arguments_json(), original_.sequence(), model_.counter);
    if (masked != call.arguments_json()) reason_ = v1::OMISSION_REASON_MASKED;
    call.set_arguments_json(std::move(masked));
    return call;
  }

  std::string ResultText() {
    const std::string& tool = stored_.call().name();
    const std::string whole = TextOf(original_);
    const bool attached = !std::ranges::all_of(original_.parts(), &v1::Part::has_text);
    if (options_.masked) {
      if (std::optional<std::string> marker = Masked(absl::StrCat("result of ", tool), whole))
        return *std::move(marker);
    }
    if (attached && !holds_attachments()) {
      v1::Message attachments = TextMessage(v1::ROLE_USER, absl::StrCat("[attached to the result of ", tool, "]"));
      for (const v1::Part& part : original_.parts()) AddAttachment(part, attachments);
      DropForeignExtras(model_, attachments);
      result_.attachments = RenderedMessage::Of(std::move(attachments), model_);
    }
    if (IsBlank(whole)) return attached ? "[attached below]" : "[empty result]";
    const std::string request = options_.request != nullptr ? TextOf(*options_.request) : "";
    Shortening to = ToLimit();
    to.request = Prefix(request, kRequestBytes);
    ShapedResult shaped = ShapeResult(whole, agent_.OptionsFor(tool), to);
    result_.fields_unmatched = shaped.fields_unmatched;
    if (shaped.reason != v1::OMISSION_REASON_UNSPECIFIED) reason_ = shaped.reason;
    return WithChangedNote(std::move(shaped.text));
  }

  v1::Message Result() {
    const storage::CallRef& call = stored_.call();
    if (options_.late) {
      return TextMessage(v1::ROLE_USER,
                         Block(Label::kLateResult, absl::StrCat(call.name(), " (", call.id(), "):\n", ResultText())));
    }
    v1::Message message = TextMessage(v1::ROLE_TOOL, ResultText());
    message.set_tool_call_id(call.id());
    message.set_name(ToolName(call.name(), model_));
    message.set_is_error(original_.is_error());
    if (!options_.masked && holds_attachments()) {
      for (const v1::Part& part : original_.parts()) AddAttachment(part, message);
    }
    return message;
  }

  const storage::LogEntry& stored_;
  const v1::Message& original_;
  const RenderOptions& options_;
  const Agent& agent_;
  const Model& model_;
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
    const absl::string_view json = memo->result.sent.json;
    for (size_t at = 0; at < std::min(json.size(), kPrefetched); at += kCacheLine) __builtin_prefetch(&json[at]);
  }
}

const RenderResult& RenderMessage(const WindowMessage& item, const RenderOptions& options, const Agent& agent,
                                  const Model& model) {
  const auto* memo = static_cast<const Memo*>(item.memo.get());
  if (memo == nullptr || memo->options != options || memo->agent != agent.fingerprint() || memo->model != model.facts ||
      memo->format != model.format) {
    item.memo = std::make_shared<Memo>(Memo{options, agent.fingerprint(), model.facts, model.format,
                                            MessageRenderer(*item.entry, options, agent, model).Run()});
  }
  return static_cast<const Memo*>(item.memo.get())->result;
}

}  // namespace contextd
