#include "memory/session/stored/forks.h"

#include "base/fingerprint.h"
#include "base/status.h"
#include "memory/calls/chain.h"
#include "memory/long_term/rulings.h"
#include "memory/session/remember.h"
#include "memory/session/stored/outcomes.h"
#include "memory/store/tables/calls.h"
#include "memory/store/tables/links.h"
#include "memory/store/tables/memories.h"
#include "memory/store/tables/revisions.h"
#include "memory/store/tables/sessions.h"
#include "memory/store/tables/texts.h"

namespace contextd {
namespace {

void MakeChild(const std::string& parent, int64_t sequence, int64_t call, SessionRow& row) {
  row.key.session = NewId(parent);
  row.version = 0;
  row.shared_preamble = 0;
  storage::Parent& link = *row.record.mutable_parent();
  link.set_session(parent);
  link.set_sequence(sequence);
  link.set_call(call);
  link.clear_alternative();
  row.record.set_history_stamp(RandomStamp());
  row.record.clear_totals();  // Its parent's calls are counted where they were made.
  row.record.clear_totals_before_run();
}

// The calls that showed a message after `sequence`, from each session that holds some. The first from each becomes
// whole, so that the branch needs no earlier one.
absl::Status TakeCalls(Transaction& txn, const SessionKey& key, int64_t sequence, SessionRow& child) {
  storage::Parent& parent = *child.record.mutable_parent();
  ASSIGN_OR_RETURN(const SessionRow session, ReadSession(txn, key));
  while (parent.call() > 0) {
    ASSIGN_OR_RETURN(const SessionRow owner, OwnerOfCall(txn, session, parent.call()));
    ASSIGN_OR_RETURN(const int64_t first, ReadFirstCallPast(txn, owner.key, sequence));
    if (first == 0 || first > parent.call()) break;
    ASSIGN_OR_RETURN(const std::shared_ptr<const KeptCall> oldest, ReadKeptCall(txn, owner.key, first));
    if (oldest) {
      RETURN_IF_ERROR(CopyCalls(txn, owner.key, first, parent.call(), child.key.session));
      RETURN_IF_ERROR(CopyUsesOfCalls(txn, owner.key, child.key.session));
      ASSIGN_OR_RETURN(const CallRow whole, WholeRowOf(*oldest));
      RETURN_IF_ERROR(WriteCall(txn, child.key, whole));
    }
    parent.set_call(first - 1);
  }
  return absl::OkStatus();
}

// Makes the memories of the session's messages after `sequence`, in its namespace.
absl::Status Remember(Transaction& txn, const SessionKey& from, int64_t sequence, const TokenCounter& counter,
                      Session& session) {
  std::vector<WindowMessage> end;
  RETURN_IF_ERROR(ReadRevisedEntries(txn, from, sequence + 1, kNewest, [&](storage::LogEntry entry) {
    RememberMessage(entry, counter, session);
    end.emplace_back(std::move(entry));
  }));
  RETURN_IF_ERROR(RememberOutcomes(txn, from, EntriesOf(end), session));
  return InsertDerived(txn, session.key, std::move(session.changes.memories), /*resent=*/true);
}

}  // namespace

absl::Status SetAside(Transaction& txn, const Branch& branch, const TokenCounter& counter) {
  RETURN_IF_ERROR(CheckUnchanged(txn, branch));
  const SessionKey& key = branch.row.key;
  const storage::Session& record = branch.row.record;
  // It shares everything, until the rewind detaches its end.
  Session copy{branch.row};
  MakeChild(key.session, record.last_sequence(), record.last_call(), copy);
  copy.record.clear_has_revisions();
  copy.record.set_abandoned(true);
  copy.record.mutable_parent()->set_alternative(true);
  const auto shared = static_cast<int64_t>(branch.overlap.in_log);
  RETURN_IF_ERROR(WriteSession(txn, copy).status());
  RETURN_IF_ERROR(MoveLinks(txn, key, shared, copy.key.session));
  // The rewind deletes the memories of that end. Past calls may show them, but nothing recalls them again.
  copy.record.set_memory_namespace(Unrecalled(copy.key));
  return Remember(txn, key, shared, counter, copy);
}

absl::Status Resume(Transaction& txn, const Branch& branch) {
  RETURN_IF_ERROR(CheckUnchanged(txn, branch));
  const SessionKey& key = branch.row.key;
  const SessionKey stem = StemKeyOf(key);
  ASSIGN_OR_RETURN(std::vector<SessionKey> keys, ReadBranches(txn, stem));
  keys.push_back(stem);
  std::map<std::string, SessionRow> family = {{key.session, branch.row}};
  for (const SessionKey& each : keys) {
    ASSIGN_OR_RETURN(family[each.session], ReadSession(txn, each));
  }
  // For a session and those that it is an alternative to: the last message that it has of each. The first of those
  // sessions is the same for all alternatives of one another.
  const auto line_of = [&](const SessionRow& row) {
    std::vector<std::pair<std::string, int64_t>> line = {{row.key.session, kNewest}};
    for (const storage::Parent* parent = &row.record.parent();
         parent->alternative() && family.contains(parent->session());
         parent = &family.at(parent->session()).record.parent())
      line.emplace_back(parent->session(), std::min(line.back().second, parent->sequence()));
    return line;
  };
  const auto line = line_of(branch.row);
  for (auto& [id, row] : family) {
    if (row.version == 0 || line_of(row).back().first != line.back().first) continue;
    const auto shared = std::ranges::find(line, id, &std::pair<std::string, int64_t>::first);
    RETURN_IF_ERROR(SplitMemories(txn, row.key, shared == line.end() ? 0 : shared->second,
                                  row.record.memory_namespace(), Unrecalled(row.key)));
    if (shared != line.end() && row.record.abandoned()) RETURN_IF_ERROR(ApplyRulings(txn, row.key));
    if (id == key.session || row.record.abandoned()) continue;
    row.record.set_abandoned(true);
    RETURN_IF_ERROR(WriteSession(txn, row).status());
  }
  return absl::OkStatus();
}

void BranchOff(const Branch& branch, Session& session) {
  MakeChild(branch.row.key.session, static_cast<int64_t>(branch.overlap.in_log), session.record.last_call(), session);
  session.stored_record.clear();
  session.history.last_call = nullptr;
  SessionChanges& changes = session.changes;
  changes.rewound_to = changes.calls_through = std::nullopt;
  changes.usage.reset();
  changes.spent_jobs.clear();
  for (Job& job : changes.new_jobs) job.key = session.key;
  for (storage::Memory& memory : changes.memories) memory.set_source(session.key.session);
  // The messages that it shares are still the parent's too.
  for (Revision& revision : changes.revisions) revision.retracted = false;
}

absl::Status JoinParent(Transaction& txn, const Branch& branch, const SessionKey& child) {
  RETURN_IF_ERROR(CheckUnchanged(txn, branch));
  const auto shared = static_cast<int64_t>(branch.overlap.in_log);
  // A lone reply that is left behind may have started a sub-agent, or may have been turned down.
  if (branch.row.record.last_sequence() == shared + 1 && !branch.row.record.awaits_reply())
    RETURN_IF_ERROR(DeleteMemoriesOfTurn(txn, branch.row.key, shared + 1));
  return CopyRevisions(txn, branch.row.key, 1, shared, child.session);
}

absl::Status DetachBranches(Transaction& txn, const SessionKey& key, int64_t sequence) {
  ASSIGN_OR_RETURN(const std::vector<SessionKey> keys, ReadChildren(txn, key, sequence));
  if (keys.empty()) return absl::OkStatus();
  std::vector<SessionRow> children;
  for (const SessionKey& each : keys) {
    ASSIGN_OR_RETURN(children.emplace_back(), ReadSession(txn, each));
  }
  SessionRow& heir = *std::ranges::max_element(children, {}, [](const SessionRow& row) {
    return std::pair(row.record.parent().sequence(), row.record.parent().call());
  });
  RETURN_IF_ERROR(CopyMessages(txn, key, sequence + 1, heir.record.parent().sequence(), heir.key.session));
  RETURN_IF_ERROR(TakeCalls(txn, key, sequence, heir));
  heir.record.mutable_parent()->set_sequence(sequence);
  if (sequence == 0) heir.record.clear_parent();
  for (SessionRow& child : children) {
    if (&child != &heir) child.record.mutable_parent()->set_session(heir.key.session);
    RETURN_IF_ERROR(WriteSession(txn, child).status());
  }
  return absl::OkStatus();
}

}  // namespace contextd
