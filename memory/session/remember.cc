#include "memory/session/remember.h"

#include <google/protobuf/util/time_util.h>

#include "memory/session/message.h"
#include "memory/session/quotable.h"
#include "memory/session/typed.h"
#include "memory/summary/quote/call.h"
#include "retrieval/meaning/forget.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

// A memory is recalled whole, so this is also the longest snippet.
constexpr int kMemoryTokens = 150;
// Each is read again whenever the session gets a message.
constexpr int kMostWithCredentials = 8;

storage::Memory NewMemory(storage::MemoryKind kind, const Session& session) {
  storage::Memory memory;
  memory.set_kind(kind);
  memory.set_source(session.key.session);
  memory.set_memory_namespace(session.record.memory_namespace());
  memory.set_scope(session.record.scope());
  memory.set_shared(session.record.shared());
  return memory;
}

void AddChunks(absl::string_view text, const storage::Memory& memory, const TokenCounter& counter,
               std::vector<storage::Memory>& memories) {
  const std::string safe = WithoutCardNumbers(text);
  for (const absl::string_view chunk : Chunks(safe, kMemoryTokens, counter))
    memories.emplace_back(memory).set_text(std::string(chunk));
}

}  // namespace

void RememberMessage(const storage::LogEntry& entry, const TokenCounter& counter, Session& session) {
  const v1::Message& message = entry.message();
  if (entry.do_not_remember() || message.redacted() || IsFromHarness(message) ||
      (message.role() != v1::ROLE_USER && message.role() != v1::ROLE_ASSISTANT))
    return;
  storage::Memory memory = NewMemory(storage::MEMORY_KIND_TURN, session);
  memory.set_speaker(!message.name().empty() ? message.name() : message.role() == v1::ROLE_USER ? "user" : "assistant");
  memory.set_time(google::protobuf::util::TimeUtil::TimestampToMicroseconds(message.time()));
  memory.set_by_assistant(message.role() == v1::ROLE_ASSISTANT && !message.name().empty());
  memory.set_sequence(message.sequence());
  CredentialFilter& credentials = session.changes.credentials;
  const size_t known = credentials.remembered();
  const std::string text = QuotableText(message, credentials);
  if (credentials.remembered() > known) {
    auto& noted = *session.record.mutable_with_credentials();
    if (noted.size() == kMostWithCredentials) noted.erase(noted.begin());
    noted.Add(message.sequence());
  }
  const absl::string_view said = message.role() == v1::ROLE_USER ? TypedPart(text, message) : text;
  AddChunks(said, memory, counter, session.changes.memories);
  if (message.role() == v1::ROLE_USER ? ReadForgetting(said).has_value() : AgreesToForget(said))
    session.record.set_forgets(true);
}

bool MayBeOutcome(const storage::LogEntry& entry, const Session& session) {
  constexpr int kLongestResult = 4000;
  const storage::Setting& setting = session.frame().setting();
  return entry.call().sequence() > 0 && !entry.do_not_remember() && !entry.built_in() && !entry.message().is_error() &&
         !entry.message().redacted() && entry.tokens() <= kLongestResult && !setting.drops_outcomes() &&
         !OnlyReads(entry.call().name(), setting.declared_tools());
}

std::optional<storage::Memory> OutcomeOf(const storage::LogEntry& result, const v1::Message& reply,
                                         const Session& session) {
  const std::string text = QuoteOutcome(reply.tool_calls(result.call().index()), result.message(),
                                        session.frame().setting().declared_tools(), session.changes.credentials);
  if (text.empty() || reply.redacted()) return std::nullopt;
  storage::Memory memory = NewMemory(storage::MEMORY_KIND_OUTCOME, session);
  memory.set_speaker("done");
  memory.set_time(google::protobuf::util::TimeUtil::TimestampToMicroseconds(result.message().time()));
  memory.set_sequence(result.message().sequence());
  memory.set_call(reply.sequence());
  memory.set_text(WithoutCardNumbers(text));
  return memory;
}

std::vector<storage::Memory> MemoriesOf(const std::vector<std::string>& notes, const TokenCounter& counter,
                                        const Session& session) {
  storage::Memory memory = NewMemory(storage::MEMORY_KIND_SUMMARY, session);
  memory.set_speaker("summary");
  memory.set_time(session.record.updated());
  memory.set_sequence(session.record.last_sequence());  // So that a rewind past this fold takes it back.
  std::vector<storage::Memory> memories;
  // A piece of a note would lose its speaker or its amendment. Its turns are remembered anyway.
  for (const std::string& note : notes) {
    if (counter.Fits(note, kMemoryTokens * 9 / 10)) AddChunks(note, memory, counter, memories);
  }
  return memories;
}

}  // namespace contextd
