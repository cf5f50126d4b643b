#pragma once

#include "absl/time/time.h"
#include "base/call_context.h"
#include "memory/long_term/text_search.h"
#include "retrieval/models/chat.h"
#include "retrieval/models/embedder.h"
#include "retrieval/models/reranker.h"
#include "service/assembly/input.h"

namespace contextd {

// What the steps of this folder work with. They search, read the store or ask a model on behalf of one call, and
// return plain values for assembly to use.
struct Chooser {
  CallContext& call;
  const AssemblyInput& input;
  TextSearch& texts;
  // Any of these may be null.
  const Embedder* embedder = nullptr;
  const Reranker* reranker = nullptr;
  const ChatModel* chat = nullptr;
  Store* store = nullptr;
};

}  // namespace contextd
