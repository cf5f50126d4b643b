#include "service/assembly/piece.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "memory/message.h"
#include "retrieval/text/blocks.h"
#include "service/assembly/marker.h"
#include "service/assembly/shape_json.h"
#include "service/assembly/shape_result.h"
#include "service/formats/images.h"
#include "service/formats/reasoning.h"
#include "service/formats/tokens.h"
#include "service/formats/tools.h"

namespace contextd {
namespace {

constexpr size_t kCacheLine = 64;
// Past this, the processor sees the pattern itself.
constexpr size_t kPrefetched = 512;

struct Memo {
  Treatment treatment;
  uint64_t agent = 0;
  const v1::Model* model = nullptr;
  v1::Format format = v1::FORMAT_UNSPECIFIED;
  Piece piece;
};

// Providers refuse a name with spaces or punctuation. A speaker's may be in any script; a tool's must be ASCII.
std::string LegalName(const std::string& name, bool is_tool) {
  std::string legal = name;
  std::ranges::replace_if(
      legal, [&](char c) { return absl::ascii_isascii(c) ? !absl::ascii_isalnum(c) && c != '-' : is_tool; }, '_');
  return is_tool ? legal.substr(0, kLongestName) : legal;
}

std::string ToolName(const std::string& name, const Model& model) {
  const bool bad_start = model.format == v1::FORMAT_GEMINI && (absl::ascii_isdigit(name[0]) || name[0] == '-');
  return LegalName(bad_start ? "_" + name : name, true);
}

class Presenter {
 public:
  Presenter(const storage::LogEntry& stored, const Treatment& treatment, const Agent& agent, const Model& model)
      : stored_(stored), original_(stored.message()), treatment_(treatment), agent_(agent), model_(model) {}

  Piece Run() && {
    v1::Message message = original_.role() == v1::ROLE_TOOL        ? Result()
                          : original_.role() == v1::ROLE_ASSISTANT ? Reply()
                          : original_.role() == v1::ROLE_SYSTEM    ? Instruction()
                                                                   : Request();
    if (reason_ != v1::OMISSION_REASON_EMPTY_MESSAGE) {
      message.set_sequence(original_.sequence());
      DropForeignExtras(model_, message);
      const bool reasons = HasReasoning(message, model_);
      piece_.entry = Entry::Of(std::move(message), model_);
      if (reasons) piece_.entry.reasons_after = stored_.prefix();
      piece_.entry.verbatim = reason_ == v1::OMISSION_REASON_UNSPECIFIED && piece_.repair.empty() && !treatment_.late &&
                              original_.role() != v1::ROLE_SYSTEM && !original_.redacted() && !original_.interrupted();
    }
    piece_.withheld = !piece_.entry.reasons_after && HasReasoning(original_, model_);
    if (reason_ != v1::OMISSION_REASON_UNSPECIFIED) {
      v1::Omission& omission = piece_.omission.emplace();
      omission.set_reason(reason_);
      omission.set_first_sequence(original_.sequence());
      omission.set_last_sequence(original_.sequence());
      omission.set_original_tokens(MessageTokens(original_, model_));
      omission.set_sent_tokens(piece_.entry.tokens + piece_.attachments.tokens);
      if (stored_.has_call()) omission.add_names(stored_.call().name());
    }
    return std::move(piece_);
  }

 private:
  Shortening ToLimit() const { return {treatment_.limit, original_.sequence(), model_.counter}; }

  bool holds_attachments() const {
    return !treatment_.late && (model_.format == v1::FORMAT_ANTHROPIC || model_.format == v1::FORMAT_OPENAI_RESPONSES);
  }

  // The text to send in place of the original's, if it differs.
  std::optional<std::string> Changed() {
    std::optional<std::string> changed;
    if (original_.role() == v1::ROLE_USER && agent_.input().enabled()) {
      InputShaper::Shaped shaped = agent_.input().Shape(stored_, model_.counter);
      piece_.changes = std::move(shaped.changes);
      if (!piece_.changes.empty()) {
        changed = std::move(shaped.text);
        reason_ = v1::OMISSION_REASON_INPUT_SHAPED;
      }
    }
    if (treatment_.limit == 0) return changed;
    const std::string text = changed.value_or(TextOf(original_));
    if (model_.counter.Fits(text, treatment_.limit)) return changed;
    reason_ = v1::OMISSION_REASON_SHORTENED;
    return ShortenProse(text, ToLimit());
  }

  void AddAttachment(const v1::Part& part, v1::Message& message) {
    if (!part.has_image() && !part.has_opaque()) return;
    const bool readable = part.has_image() ? TakesImage(model_.format, part.image()) : model_.Reads(part.opaque());
    if (readable && (!treatment_.masked || part.opaque().reasoning())) {
      *message.add_parts() = part;
    } else if (!part.opaque().reasoning()) {
      reason_ = treatment_.masked ? v1::OMISSION_REASON_MASKED : v1::OMISSION_REASON_OTHER_FORMAT;
      // A provider's own tool leaves a run of blocks.
      if (original_.role() == v1::ROLE_ASSISTANT && std::exchange(marked_, true)) return;
      message.add_parts()->set_text(Marker(part.has_image() ? "image" : "attachment", original_.sequence()));
    }
  }

  // The speaker, the text and the attachments.
  v1::Message Speech() {
    v1::Message message;
    message.set_role(original_.role());
    message.set_name(LegalName(original_.name(), false));
    const std::optional<std::string> changed = Changed();
    if (changed) message.add_parts()->set_text(*changed);
    for (const v1::Part& part : original_.parts()) {
      if (!changed && !IsBlank(part.text())) *message.add_parts() = part;
      AddAttachment(part, message);
    }
    return message;
  }

  v1::Message Request() {
    v1::Message message = Speech();
    if (message.parts().empty()) {
      piece_.repair = "is empty, and is sent as a placeholder";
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
    const bool reasons = treatment_.with_reasoning && !treatment_.masked;
    if (!reasons || reason_ == v1::OMISSION_REASON_SHORTENED || original_.interrupted() ||
        !IsReasoningAttached(original_, model_)) {
      DropReasoning(treatment_.with_reasoning, model_, message);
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
      piece_.repair = "has call arguments that are not a JSON object; they are sent inside one";
      call.set_arguments_json(Json::Object().Add("invalid_json", Json::String(call.arguments_json())).Dump());
    }
    if (!treatment_.masked) return call;
    std::string masked = MaskArguments(call.arguments_json(), original_.sequence(), model_.counter);
    if (masked != call.arguments_json()) reason_ = v1::OMISSION_REASON_MASKED;
    call.set_arguments_json(std::move(masked));
    return call;
  }

  std::string ResultText() {
    const std::string& tool = stored_.call().name();
    const std::string whole = TextOf(original_);
    const bool attached = !std::ranges::all_of(original_.parts(), &v1::Part::has_text);
    if (treatment_.masked) {
      std::string marker = Marker(absl::StrCat("result of ", tool), original_.sequence());
      if (attached || !model_.counter.Fits(whole, 2 * model_.counter.Count(marker))) {
        reason_ = v1::OMISSION_REASON_MASKED;
        return marker;
      }
    }
    if (attached && !holds_attachments()) {
      v1::Message attachments = TextMessage(v1::ROLE_USER, absl::StrCat("[attached to the result of ", tool, "]"));
      for (const v1::Part& part : original_.parts()) AddAttachment(part, attachments);
      DropForeignExtras(model_, attachments);
      piece_.attachments = Entry::Of(std::move(attachments), model_);
    }
    if (IsBlank(whole)) return attached ? "[attached below]" : "[empty result]";
    ShapedResult shaped = ShapeResult(whole, agent_.OptionsFor(tool), ToLimit());
    if (shaped.reason != v1::OMISSION_REASON_UNSPECIFIED) reason_ = shaped.reason;
    return std::move(shaped.text);
  }

  v1::Message Result() {
    const storage::CallRef& call = stored_.call();
    if (treatment_.late) {
      return TextMessage(v1::ROLE_USER,
                         Block(Label::kLateResult, absl::StrCat(call.name(), " (", call.id(), "):\n", ResultText())));
    }
    v1::Message message = TextMessage(v1::ROLE_TOOL, ResultText());
    message.set_tool_call_id(call.id());
    message.set_name(ToolName(call.name(), model_));
    message.set_is_error(original_.is_error());
    if (!treatment_.masked && holds_attachments()) {
      for (const v1::Part& part : original_.parts()) AddAttachment(part, message);
    }
    return message;
  }

  const storage::LogEntry& stored_;
  const v1::Message& original_;
  const Treatment& treatment_;
  const Agent& agent_;
  const Model& model_;
  Piece piece_;
  bool marked_ = false;
  v1::OmissionReason reason_ = v1::OMISSION_REASON_UNSPECIFIED;
};

}  // namespace

void Prefetch(const std::vector<WindowItem>& window) {
  for (const WindowItem& item : window) {
    __builtin_prefetch(&item.message());
    const auto* memo = static_cast<const Memo*>(item.memo.get());
    if (memo == nullptr) continue;
    __builtin_prefetch(&memo->piece.withheld);
    __builtin_prefetch(memo->piece.entry.message.get());
    const absl::string_view spelling = memo->piece.entry.spelling;
    for (size_t at = 0; at < std::min(spelling.size(), kPrefetched); at += kCacheLine)
      __builtin_prefetch(&spelling[at]);
  }
}

const Piece& Present(WindowItem& item, const Treatment& treatment, const Agent& agent, const Model& model) {
  const auto* memo = static_cast<const Memo*>(item.memo.get());
  if (memo == nullptr || memo->treatment != treatment || memo->agent != agent.fingerprint() ||
      memo->model != model.facts || memo->format != model.format) {
    item.memo = std::make_shared<Memo>(Memo{treatment, agent.fingerprint(), model.facts, model.format,
                                            Presenter(*item.entry, treatment, agent, model).Run()});
  }
  return static_cast<const Memo*>(item.memo.get())->piece;
}

}  // namespace contextd
