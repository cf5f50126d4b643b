#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace contextd {

enum class Label : uint8_t {
  kSummary,
  kMemory,
  kDocuments,
  kSessionContext,
  kTurnContext,
  kTask,
  kInstruction,
  kLateResult,
  kRules,
  kExamples,
  kPlan
};

// `text` between its label's tags, as in "<memory>\n…\n</memory>". Any label's tag inside `text` is disarmed, and
// nothing else in it changes.
std::string Block(Label label, absl::string_view text);

}  // namespace contextd
