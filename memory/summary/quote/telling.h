#pragma once

#include "absl/strings/string_view.h"

// How much a person's sentence is likely to matter later, going by its own words. This only ranks: no line is labelled
// or rewritten for it.

namespace contextd {

// In points of worth, around 0.
int Telling(absl::string_view sentence);

// Whether it reads as an order that is meant to last: not a question, a story, a quotation or an order for one task.
bool IsStandingInstruction(absl::string_view sentence);

// A greeting, thanks or the like, with nothing else in it.
bool IsFiller(absl::string_view sentence);

}  // namespace contextd
