#pragma once

#include <string>
#include <vector>

#include "memory/keys.h"
#include "memory/store/store.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

struct Redaction {
  int64_t sequence = 0;
  std::string replacement;
  TokenCounter counter;
};

// Replaces a message, and removes what contextd made of it, in one commit: its lines in records and past calls, its
// memories, the results of built-in tools that quote it, the same in the session's forks, and its quotations in the
// handoffs that the user's other sessions took over. Returns the sessions that it changed.
absl::StatusOr<std::vector<SessionKey>> RedactEverywhere(const CallContext& call, Store& store, const SessionKey& key,
                                                         const Redaction& redaction);

}  // namespace contextd
