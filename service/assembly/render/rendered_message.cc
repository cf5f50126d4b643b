#include "service/assembly/render/rendered_message.h"

#include "base/fingerprint.h"
#include "memory/session/message.h"
#include "service/formats/format.h"
#include "service/formats/tokens.h"

namespace contextd {
namespace {

// A longer message, such as one with an image, is not held twice.
constexpr size_t kLongestSerialized = 64 << 10;

struct SerializedMessage {
  v1::Message message;
  std::vector<std::string> json;
};

}  // namespace

RenderedMessage RenderedMessage::Of(v1::Message message, const Model& model, bool serialize) {
  const int tokens = MessageTokens(message, model);
  uint64_t content = ContentFingerprint(message) + (message.is_error() ? 1 : 0);
  uint64_t reasoning = 0;
  const auto add = [](const std::string& text, uint64_t& hash) {
    hash = text.empty() ? hash : Fingerprint(text, hash);
  };
  add(message.extra().json(), content);
  for (const v1::ToolCall& call : message.tool_calls()) add(call.extra().json(), content);
  for (const v1::Part& part : message.parts()) {
    add(part.extra().json(), content);
    if (part.has_reasoning()) reasoning = Fingerprint(part.reasoning(), reasoning);
    if (part.opaque().reasoning()) add(part.opaque().json(), reasoning);
  }
  const auto held = std::make_shared<SerializedMessage>();
  if (serialize && model.format != v1::FORMAT_UNSPECIFIED && message.ByteSizeLong() <= kLongestSerialized)
    held->json = Serialize(message, model);
  held->message = std::move(message);
  return {.message = {held, &held->message},
          .json = held->json,
          .tokens = tokens,
          .fingerprint = static_cast<uint32_t>(content + reasoning),
          .content = content,
          .exact = IsCountedExactly(held->message)};
}

RenderedMessage RenderedMessage::Text(v1::Role role, std::string text, const Model& model) {
  return Of(TextMessage(role, std::move(text)), model);
}

}  // namespace contextd
