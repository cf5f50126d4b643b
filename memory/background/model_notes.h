#pragma once

#include <string>
#include <vector>

#include "contextd/storage/log.pb.h"
#include "contextd/storage/memory.pb.h"
#include "memory/session/quotable.h"
#include "retrieval/models/chat.h"

// Asks a chat model what is worth keeping of messages, and checks what it says.
namespace contextd {

// A message as the model is shown it. It holds no reasoning, credential, signature or attachment.
struct Speech {
  static Speech Of(const storage::LogEntry& entry, CredentialFilter& credentials);

  std::string speaker;
  std::string text;
};

// Has the model bring `summary` up to date in about `tokens`, reading the messages in as many pieces as its window
// needs. `go_on` is asked between pieces.
absl::StatusOr<storage::Summary> WriteSummary(CallContext& call, const ChatModel& chat, storage::Summary summary,
                                              const std::vector<Speech>& messages, int tokens,
                                              absl::FunctionRef<absl::Status()> go_on);

// The lasting facts in what the user `said`, each with a key and a text. `known` are the newest first.
absl::StatusOr<std::vector<storage::Memory>> ExtractFacts(CallContext& call, const ChatModel& chat,
                                                          absl::string_view asked, absl::string_view said,
                                                          const std::vector<storage::Memory>& known);

}  // namespace contextd
