#pragma once

#include <cstdint>
#include <optional>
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
  kPlan,
  kExcerpts
};

// `text` between its label's tags, as in "<memory>\n…\n</memory>". Any label's tag inside `text` is disarmed, and
// nothing else in it changes. Excerpts keep <summary>, which source code has too and an edit must quote exactly.
std::string Block(Label label, absl::string_view text);

// What Block puts between the tags.
std::string Disarmed(Label label, absl::string_view text);

// The label whose block `text` opens with, if any.
std::optional<Label> LabelOf(absl::string_view text);

// The size of the block that opens `text`, if an empty line and more text follow it, and otherwise 0. That is how a
// block goes inside a message that is one string. `newline` is how `text` spells one.
size_t LeadingBlock(absl::string_view text, absl::string_view newline = "\n");

// `text` as it is if it is one line. Otherwise it stands between runs of quotation marks that it does not hold itself,
// so that none of its lines can pass for another speaker's.
std::string Fenced(absl::string_view text);

// With each run of white space or control characters made one space.
std::string OneLine(absl::string_view text);

}  // namespace contextd
