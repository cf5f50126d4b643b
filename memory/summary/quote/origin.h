#pragma once

#include "absl/strings/string_view.h"

// Whether a text that came through a tool or a harness could be had again. It goes by structure, and knows no agent.
namespace contextd {

// Whether it is written in sentences, and not as code, a listing or a log.
bool IsProse(absl::string_view text);

// Whether it has headings or bullets.
bool IsOutlined(absl::string_view text);

// Whether a result opens by saying what the user answered, approved or refused.
bool SpeaksForUser(absl::string_view result);

}  // namespace contextd
