#include "service/assembly/entry.h"

#include "memory/message.h"
#include "retrieval/base/fingerprint.h"
#include "service/formats/format.h"
#include "service/formats/tokens.h"

namespace contextd {
namespace {

// A longer message, such as one with an image, is not held twice.
constexpr size_t kLongestSpelled = 64 << 10;

struct SpelledMessage {
  v1::Message message;
  std::string spelling;
};

}  // namespace

Entry Entry::Of(v1::Message message, const Model& model) {
  const int tokens = MessageTokens(message, model);
  uint64_t content = ContentFingerprint(message) + (message.is_error() ? 1 : 0);
  uint64_t reasoning = 0;
  const auto add = [](const std::string& text, uint64_t& hash) {
    hash = text.empty() ? hash : Fingerprint(text, hash);
  };
  for (const v1::ToolCall& call : message.tool_calls()) add(call.extra().json(), content);
  for (const v1::Part& part : message.parts()) {
    add(part.extra().json(), content);
    if (part.has_reasoning()) reasoning = Fingerprint(part.reasoning(), reasoning);
    if (part.opaque().reasoning()) add(part.opaque().json(), reasoning);
  }
  const auto held = std::make_shared<SpelledMessage>();
  if (model.format != v1::FORMAT_UNSPECIFIED && message.ByteSizeLong() <= kLongestSpelled)
    held->spelling = Spell(message, model);
  held->message = std::move(message);
  return {.message = {held, &held->message},
          .spelling = held->spelling,
          .tokens = tokens,
          .fingerprint = static_cast<uint32_t>(content + reasoning),
          .content = content,
          .exact = IsCountedExactly(held->message)};
}

Entry Entry::Text(v1::Role role, std::string text, const Model& model) {
  return Of(TextMessage(role, std::move(text)), model);
}

}  // namespace contextd
