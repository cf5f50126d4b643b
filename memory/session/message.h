#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "contextd/v1/message.pb.h"

namespace contextd {

// The text parts, joined by newlines.
std::string TextOf(const v1::Message& message);

v1::Message TextMessage(v1::Role role, std::string text);

bool IsBlank(absl::string_view text);

// Whether the model ran one of its provider's own tools, or wrote another block that contextd does not interpret.
bool HasProviderBlocks(const v1::Message& reply);

// Whether two messages say the same, whatever an SDK added or dropped on the way: times, nulls, reasoning.
uint64_t ContentFingerprint(const v1::Message& message);

}  // namespace contextd
