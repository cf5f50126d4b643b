#include "memory/session/message.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/fingerprint.h"
#include "memory/session/tool_names.h"

namespace contextd {

std::string TextOf(const v1::Message& message) {
  std::string text;
  for (const v1::Part& part : message.parts()) {
    if (part.has_text()) absl::StrAppend(&text, text.empty() ? "" : "\n", part.text());
  }
  return text;
}

v1::Message TextMessage(v1::Role role, std::string text) {
  v1::Message message;
  message.set_role(role);
  message.add_parts()->set_text(std::move(text));
  return message;
}

bool IsBlank(absl::string_view text) { return absl::StripLeadingAsciiWhitespace(text).empty(); }

bool HasProviderBlocks(const v1::Message& reply) {
  return std::ranges::any_of(reply.parts(),
                             [](const v1::Part& part) { return part.has_opaque() && !part.opaque().reasoning(); });
}

uint64_t ContentFingerprint(const v1::Message& message) {
  uint64_t hash = message.role();
  const auto add = [&](absl::string_view field, absl::string_view value) {
    if (!value.empty()) hash = Fingerprint(value, Fingerprint(field, hash));
  };
  if (message.role() != v1::ROLE_TOOL) add("name", message.name());
  add("answers", message.tool_call_id());
  for (const v1::Part& part : message.parts()) {
    add("text", part.text());
    add("image", part.image().url());
    if (!part.opaque().reasoning()) add("opaque", part.opaque().json());
  }
  for (const v1::ToolCall& call : message.tool_calls()) {
    add("call", call.id());
    add("tool", SentName(call.name(), v1::FORMAT_UNSPECIFIED));
    add("arguments", call.arguments_json());
  }
  return hash;
}

}  // namespace contextd
