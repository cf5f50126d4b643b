#include "memory/session/remember.h"

#include <google/protobuf/util/time_util.h>

#include "memory/session/message.h"
#include "memory/session/quotable.h"
#include "memory/session/typed.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

// A memory is recalled whole, so this is also the longest snippet.
constexpr int kMemoryTokens = 150;

void AddChunks(absl::string_view text, storage::Memory memory, const TokenCounter& counter, const Session& session,
               std::vector<storage::Memory>& memories) {
  memory.set_source(session.key.session);
  memory.set_memory_namespace(session.record.memory_namespace());
  for (const absl::string_view chunk : Chunks(text, kMemoryTokens, counter)) {
    memories.emplace_back(memory).set_text(std::string(chunk));
  }
}

}  // namespace

void RememberMessage(const storage::LogEntry& entry, const TokenCounter& counter, Session& session) {
  const v1::Message& message = entry.message();
  if (entry.do_not_remember() || IsFromHarness(message) ||
      (message.role() != v1::ROLE_USER && message.role() != v1::ROLE_ASSISTANT))
    return;
  storage::Memory memory;
  memory.set_kind(storage::MEMORY_KIND_TURN);
  memory.set_speaker(!message.name().empty() ? message.name() : message.role() == v1::ROLE_USER ? "user" : "assistant");
  memory.set_time(google::protobuf::util::TimeUtil::TimestampToMicroseconds(message.time()));
  memory.set_sequence(message.sequence());
  CredentialFilter credentials;
  const std::string text = QuotableText(message, credentials);
  AddChunks(message.role() == v1::ROLE_USER ? TypedPart(text, message) : text, std::move(memory), counter, session,
            session.changes.memories);
}

std::vector<storage::Memory> MemoriesOf(const std::vector<std::string>& notes, const TokenCounter& counter,
                                        const Session& session) {
  storage::Memory memory;
  memory.set_kind(storage::MEMORY_KIND_SUMMARY);
  memory.set_speaker("summary");
  memory.set_time(session.record.updated());
  memory.set_sequence(session.record.last_sequence());  // So that a rewind past this fold takes it back.
  std::vector<storage::Memory> memories;
  // A piece of a note would lose its speaker or its amendment. Its turns are remembered anyway.
  for (const std::string& note : notes) {
    if (counter.Fits(note, kMemoryTokens * 9 / 10)) AddChunks(note, memory, counter, session, memories);
  }
  return memories;
}

}  // namespace contextd
