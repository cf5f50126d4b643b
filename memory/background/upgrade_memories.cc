#include "memory/background/upgrade_memories.h"

#include <map>
#include <set>

#include "memory/long_term/facts.h"
#include "memory/long_term/rulings.h"
#include "memory/session/message.h"
#include "memory/session/quotable.h"
#include "memory/session/stored/outcomes.h"
#include "memory/session/stored/redacted.h"
#include "memory/session/typed.h"
#include "memory/store/tables/memories.h"
#include "memory/store/tables/revisions.h"
#include "memory/store/tables/sessions.h"

namespace contextd {
namespace {

constexpr int64_t kSessionsAtOnce = 16;
constexpr int64_t kPage = 200;

// What a session's log shows. Its outcomes are among the session's changes.
struct Findings {
  Session session;
  std::string scope;
  // The messages of the turns that a harness began in order to compact.
  std::set<int64_t> unwanted;
  std::set<int64_t> named_replies;
  // What replaces each redacted message.
  std::map<int64_t, std::string> redacted;
};

absl::StatusOr<Findings> ReadLog(Transaction& txn, const SessionKey& key) {
  ASSIGN_OR_RETURN(SessionRow row, ReadSession(txn, key));
  Findings found{{std::move(row)}};
  const storage::Session& record = found.session.record;
  for (int64_t first = 1; record.has_redactions() && first <= record.last_sequence(); first += kPage) {
    RETURN_IF_ERROR(ReadEntries(txn, key, first, first + kPage - 1, [&](const storage::LogEntry& entry) {
      if (entry.message().redacted()) found.redacted[entry.message().sequence()] = TextOf(entry.message());
    }));
  }
  if (record.transient() || record.abandoned()) return found;
  found.scope = record.scope();
  for (const storage::Preamble& each : record.preamble()) {
    if (found.scope.empty()) found.scope = WorkingDirectoryIn(each.entry().message());
  }
  bool opening = true;
  bool compacts = false;
  for (int64_t first = 1; first <= record.last_sequence(); first += kPage) {
    std::vector<WindowMessage> own;
    RETURN_IF_ERROR(ReadRevisedEntries(txn, key, first, first + kPage - 1, [&](storage::LogEntry entry) {
      const v1::Message& message = entry.message();
      opening &= message.role() != v1::ROLE_ASSISTANT;
      if (opening && found.scope.empty()) found.scope = WorkingDirectoryIn(message);
      compacts = IsAboutCompaction(message) || (compacts && !IsFromPerson(message));
      if (compacts) found.unwanted.insert(message.sequence());
      if (message.role() == v1::ROLE_ASSISTANT && !message.name().empty())
        found.named_replies.insert(message.sequence());
      if (!compacts && message.sequence() > record.parent().sequence()) own.emplace_back(std::move(entry));
    }));
    RETURN_IF_ERROR(RememberOutcomes(txn, key, EntriesOf(own), found.session));
  }
  return found;
}

// It leaves a session that has changed meanwhile for the next time.
absl::Status Write(Transaction& txn, Findings found) {
  Session& session = found.session;
  RETURN_IF_ERROR(ContinueUserWrite(txn, session.key).status());
  ASSIGN_OR_RETURN(const SessionRow now, ReadSession(txn, session.key));
  if (now.version == 0 || now.version != session.version) return absl::OkStatus();
  if (found.scope != session.record.scope()) {
    session.record.set_scope(found.scope);
    RETURN_IF_ERROR(WriteSession(txn, session).status());
  }
  for (const auto& [sequence, replacement] : found.redacted)
    RETURN_IF_ERROR(RuleRedacted(txn, session.key, sequence, replacement));
  std::vector<storage::Memory>& outcomes = session.changes.memories;
  ASSIGN_OR_RETURN(std::vector<storage::Memory> memories, ReadMemoriesFrom(txn, session.key, 1));
  for (storage::Memory& memory : memories) {
    std::erase_if(outcomes, [&](const storage::Memory& each) {
      return memory.kind() == each.kind() && memory.sequence() == each.sequence();
    });
    const bool rescoped = memory.scope().empty() && !found.scope.empty();
    if (rescoped) memory.set_scope(found.scope);
    const bool named = memory.kind() == storage::MEMORY_KIND_TURN && found.named_replies.contains(memory.sequence());
    memory.set_by_assistant(named);
    const bool unwanted = found.unwanted.contains(memory.sequence());
    if (unwanted) memory.mutable_withheld()->set_subject("a harness's order to compact the conversation");
    if (std::string text = WithoutCardNumbers(CredentialFilter().Filter(memory.text())); text != memory.text()) {
      memory.set_text(std::move(text));
      RETURN_IF_ERROR(ReplaceMemory(txn, session.key, memory));
    } else if (rescoped || named || unwanted) {
      RETURN_IF_ERROR(RewriteMemories(txn, session.key, {&memory, 1}));
    }
  }
  for (storage::Memory& outcome : outcomes) outcome.set_scope(found.scope);
  RETURN_IF_ERROR(InsertDerived(txn, session.key, std::move(outcomes), /*resent=*/true));
  return MarkPaged(txn, session.key);
}

}  // namespace

absl::StatusOr<bool> UpgradeMemories(const CallContext& call, Store& store) {
  ASSIGN_OR_RETURN(const std::vector<SessionKey> keys,
                   store.Fetch(call, [](Transaction& txn) { return ReadUnpagedSessions(txn, kSessionsAtOnce); }));
  for (const SessionKey& key : keys) {
    ASSIGN_OR_RETURN(const Findings found, store.Fetch(call, [&](Transaction& txn) { return ReadLog(txn, key); }));
    RETURN_IF_ERROR(store.Write(call, [&](Transaction& txn) { return Write(txn, found); }));
  }
  return !keys.empty();
}

}  // namespace contextd
