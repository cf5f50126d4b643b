#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/call_context.h"
#include "contextd/v1/session.pb.h"
#include "memory/session/session.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// A v1::Turn, read and checked. Its fields mean the same.
struct Turn {
  // The field that the messages came in, for errors.
  std::string field;
  // Each with its time.
  std::vector<StoredMessage> messages;
  // Gives a copy of the message at `index` its original, if it needs one. That is put off because most messages of a
  // whole history are stored already.
  std::function<void(size_t index, StoredMessage& copy)> add_original = [](size_t, StoredMessage&) {};
  std::string request_id;
  int64_t fingerprint = 0;
  std::optional<int64_t> expected_sequence;
  std::optional<int64_t> rewind_to;
  bool whole_history = false;
  bool do_not_remember = false;
  bool cache_answer = false;
  // A proxy's client may send a result for which no call is waiting, such as a call's second. It is stored as late.
  bool takes_any_result = false;
  std::string time_zone;
  // Its scope, or its space, which is shared.
  std::string scope;
  bool shared = false;
  // Of the last whole response among the messages.
  std::optional<v1::Usage> usage;
  // The longest lifetime that a cache marker among them names, or 0.
  int cache_seconds = 0;
  // For a whole history that has been compared with the log already: how many of its messages the log keeps after
  // `rewind_to`, and the history stamp that it had then.
  struct Match {
    size_t kept = 0;
    uint64_t stamp = 0;
  };
  std::optional<Match> match;
  // What that comparison found to have changed. It is applied once the history is loaded.
  std::vector<Revision> revisions;
  // For a proxy's reply: the ledger's entry of the call that it answers.
  std::optional<storage::Entry> answers;
  // By these, a later request finds the session as it stands after this turn.
  std::vector<int64_t> links;
};

// Moves the system messages that open a conversation into the record. They take no sequence number, so a caller's
// changing prompt does not rewind the log. Returns how many there were.
size_t TakePreamble(const Turn& turn, storage::Session& record);

// Numbers the messages of `turn` from position `first` on, pairs results with their calls, and adds them all to the
// session's changes. It leaves the loaded history alone.
absl::Status AppendMessages(const CallContext& call, const Turn& turn, size_t first, const TokenCounter& counter,
                            Session& session);

// Appends to a session whose history is loaded, with no regard to the store.
absl::Status AppendLoaded(const CallContext& call, const Turn& turn, const TokenCounter& counter, Session& session);

// Appends a cached reply, or the result of a built-in tool, to a session whose history is loaded.
absl::Status AppendOwn(const CallContext& call, v1::Message message, const TokenCounter& counter, Session& session);

// The one by which LogEntry.tokens is counted.
inline constexpr const char* kLoggedVocabulary = "o200k_base";

// Of its text parts, and of its calls' names and arguments.
int TextTokens(const v1::Message& message, const TokenCounter& counter);

// The size of a message for LogEntry.tokens, and the part of that which is not text.
int LoggedFraming(const v1::Message& message);
inline int LoggedTokens(const v1::Message& message, const TokenCounter& counter) {
  return TextTokens(message, counter) + LoggedFraming(message);
}

}  // namespace contextd
