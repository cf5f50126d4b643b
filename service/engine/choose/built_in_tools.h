#pragma once

#include "service/assembly/render/injections.h"
#include "service/engine/choose/chooser.h"
#include "service/engine/choose/recall.h"

namespace contextd {

struct BuiltInParts {
  Store& store;
  LongTerm& long_term;
  // For the log's own sizes.
  TokenCounter counter;
};

// Appends a result for each open call that the newest reply made to a built-in tool. A mistake in the arguments is
// told to the model in that result. Memories that are found go into the frame and `shown`, and not into the log, so
// that deleting one leaves no copy.
absl::Status AnswerBuiltInCalls(const Chooser& chooser, const BuiltInParts& parts, Session& session,
                                ShownMemories& shown);

}  // namespace contextd
