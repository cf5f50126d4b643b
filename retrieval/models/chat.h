#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "retrieval/models/model_server.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// One job for a chat model, as chat_tasks.yaml words it.
struct ChatTask {
  static const ChatTask& Named(absl::string_view name);

  std::string name;
  std::string instruction;
  Json schema;
};

// A model behind an OpenAI-compatible chat endpoint, which is asked for JSON. Thread-safe.
class ChatModel {
 public:
  struct Facts {
    int window = 0;
    std::string output_field;
    TokenCounter counter;
  };

  // `server` must outlive it.
  ChatModel(const ModelServer& server, Facts facts) : server_(server), facts_(std::move(facts)) {}

  // `input` is the user's message, and must fit Room. The errors are ModelServer's.
  absl::Status Ask(CallContext& call, const ChatTask& task, const Json& input, ModelServer::Reader read) const;

  // Asks which of `options` serve `request`. Offers as many of them as fit. Returns their positions, best first, or
  // nothing if the server fails.
  std::optional<std::vector<size_t>> Pick(CallContext& call, const ChatTask& task, absl::string_view request,
                                          const std::vector<std::string>& options) const;

  // The tokens that the window leaves for a task's input.
  int Room(const ChatTask& task) const;
  // The most that a reply may take.
  int output_tokens() const;
  const TokenCounter& counter() const { return facts_.counter; }

 private:
  const ModelServer& server_;
  const Facts facts_;
  // The first way of asking for JSON that the server has not refused.
  mutable std::atomic<int> way_ = 0;
  mutable std::atomic<bool> refuses_temperature_ = false;
  mutable std::atomic<bool> wants_newer_field_ = false;
};

}  // namespace contextd
