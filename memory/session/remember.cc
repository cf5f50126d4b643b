#include "memory/session/remember.h"

#include <google/protobuf/util/time_util.h>

#include "memory/session/message.h"
#include "memory/summary/digest_text.h"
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
  if (entry.do_not_remember() || (message.role() != v1::ROLE_USER && message.role() != v1::ROLE_ASSISTANT)) return;
  storage::Memory memory;
  memory.set_kind(storage::MEMORY_KIND_TURN);
  memory.set_speaker(!message.name().empty() ? message.name() : message.role() == v1::ROLE_USER ? "user" : "assistant");
  memory.set_time(google::protobuf::util::TimeUtil::TimestampToMicroseconds(message.time()));
  memory.set_sequence(message.sequence());
  AddChunks(TextOf(message), std::move(memory), counter, session, session.changes.memories);
}

std::vector<storage::Memory> MemoriesOf(const storage::Summary& summary, const TokenCounter& counter,
                                        const Session& session) {
  std::string text;
  for (const storage::Note& note : summary.notes()) {
    if (!note.do_not_remember()) absl::StrAppend(&text, NoteLine(note), "\n");
  }
  storage::Memory memory;
  memory.set_kind(storage::MEMORY_KIND_SUMMARY);
  memory.set_speaker("summary");
  memory.set_time(session.record.updated());
  memory.set_sequence(session.record.last_sequence());  // So that a rewind past this fold takes it back.
  std::vector<storage::Memory> memories;
  AddChunks(text, std::move(memory), counter, session, memories);
  return memories;
}

}  // namespace contextd
