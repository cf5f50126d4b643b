#include "memory/session/stored/short_term.h"

#include "base/fingerprint.h"
#include "memory/calls/chain.h"
#include "memory/long_term/rulings.h"
#include "memory/session/remember.h"
#include "memory/session/revise.h"
#include "memory/session/stored/branches.h"
#include "memory/session/stored/forks.h"
#include "memory/session/stored/outcomes.h"
#include "memory/session/stored/redact.h"
#include "memory/store/tables/answers.h"
#include "memory/store/tables/calls.h"
#include "memory/store/tables/erasure.h"
#include "memory/store/tables/jobs.h"
#include "memory/store/tables/links.h"
#include "memory/store/tables/members.h"
#include "memory/store/tables/memories.h"
#include "memory/store/tables/revisions.h"
#include "memory/store/tables/rulings.h"
#include "memory/store/tables/sessions.h"
#include "memory/store/tables/texts.h"
#include "memory/store/tables/users.h"

namespace contextd {
namespace {

constexpr int64_t kDeletedAtOnce = 32;

size_t SizeOf(const History& history) {
  const size_t measured = history.checkpoint->GetCachedSize();  // A checkpoint never changes.
  size_t bytes = 6 * (measured > 0 ? measured : history.checkpoint->ByteSizeLong());
  for (const WindowMessage& item : history.window) bytes += item.bytes;
  return bytes + (history.last_call ? history.last_call->bytes : 0);
}

absl::Status WriteChanges(Transaction& txn, Session& session) {
  SessionChanges& changes = session.changes;
  if (changes.rewound_to) {
    RETURN_IF_ERROR(TruncateSession(txn, session.key, *changes.rewound_to));
    RETURN_IF_ERROR(DeleteMemoriesAfter(txn, session.key, *changes.rewound_to));
    RETURN_IF_ERROR(DeleteAnswersAfter(txn, session.key, *changes.rewound_to));
  }
  if (changes.calls_through) RETURN_IF_ERROR(DeleteCalls(txn, session.key, *changes.calls_through + 1, kNewest));
  if (changes.usage) RETURN_IF_ERROR(WriteUsage(txn, session.key, *changes.usage));
  for (const storage::SharedText& text : changes.texts) {
    ASSIGN_OR_RETURN(const bool used, UseText(txn, session.key, TextUse::kCalls, text));
    if (!used) return absl::AlreadyExistsError("another system prompt or list of tools has the same hash");
  }
  for (const Revision& revision : changes.revisions) {
    RETURN_IF_ERROR(WriteRevision(txn, session.key, revision));
    if (!revision.retracted) continue;
    RETURN_IF_ERROR(DeleteMemoriesOf(txn, session.key, revision.sequence));
    RETURN_IF_ERROR(RestartJobsOf(txn, session.key, revision.sequence));
  }
  if (changes.call) RETURN_IF_ERROR(WriteCall(txn, session.key, *changes.call, session.record.updated()));
  if (changes.answer) RETURN_IF_ERROR(InsertAnswer(txn, *changes.answer, changes.most_answers));
  for (const StoredMessage& row : changes.appended) RETURN_IF_ERROR(InsertMessage(txn, session.key, row));
  for (const int64_t link : changes.links)
    RETURN_IF_ERROR(InsertLink(txn, session.key, session.record.last_sequence(), link, session.record.updated()));
  if (!changes.request_id.empty()) {
    RETURN_IF_ERROR(InsertRequest(txn, session.key, changes.request_id, changes.request_fingerprint));
  }
  for (const Job& job : changes.spent_jobs) RETURN_IF_ERROR(DeleteJob(txn, job));
  for (const Job& job : changes.new_jobs) RETURN_IF_ERROR(InsertJob(txn, job));
  if (changes.folded) RETURN_IF_ERROR(WriteCheckpoint(txn, session.key, *session.history.checkpoint));
  if (session.record.shared() && !changes.memories.empty())
    RETURN_IF_ERROR(JoinSpace(txn, session.key, session.record.scope()));
  for (const auto& [subject, ruling] : changes.rulings)
    RETURN_IF_ERROR(WriteRuling(txn, StemKeyOf(session.key), 0, subject, ruling));
  return InsertDerived(txn, session.key, changes.memories, changes.resent);
}

// Corrects the checkpoint to which a rewind has returned by what has happened since.
absl::Status AfterRewind(Transaction& txn, Session& session, storage::Checkpoint& checkpoint) {
  if (session.frame().setting().in_place()) {
    ASSIGN_OR_RETURN(storage::Checkpoint newest, ReadCheckpoint(txn, session.key, kNewest));
    std::optional<storage::Checkpoint> carried =
        CarriedBack(std::move(newest), session.changes.rewound_to.value_or(0), session);
    session.changes.folded |= carried.has_value();
    if (carried) checkpoint = *std::move(carried);
  }
  if (!session.record.has_revisions()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<Revision> revisions,
                   ReadRevisions(txn, session.key, 1, checkpoint.window().folded_through()));
  session.changes.folded |= ForgetRetracted(revisions, checkpoint);
  return absl::OkStatus();
}

absl::Status DeleteWithDerived(Transaction& txn, const SessionKey& key) {
  RETURN_IF_ERROR(DeleteMemoriesAfter(txn, key, 0));
  RETURN_IF_ERROR(DeleteAnswersAfter(txn, key, 0));
  RETURN_IF_ERROR(DeleteSessionRows(txn, key));
  // All the sessions of a stem share its rulings.
  const SessionKey stem = StemKeyOf(key);
  ASSIGN_OR_RETURN(const SessionRow first, ReadSession(txn, stem));
  ASSIGN_OR_RETURN(const std::vector<SessionKey> others, ReadSessionsUnder(txn, {stem, stem.session + "~"}));
  return first.version == 0 && others.empty() ? DeleteRulings(txn, stem) : absl::OkStatus();
}

// Returns when the session was last written, or 0 if it is gone.
absl::StatusOr<int64_t> DeleteIfIdle(Transaction& txn, const SessionKey& key, int64_t before) {
  ASSIGN_OR_RETURN(SessionRow row, ReadSession(txn, key));
  if (row.version == 0 || row.record.updated() >= before) return row.record.updated();
  ASSIGN_OR_RETURN(const std::vector<SessionKey> children, ReadChildren(txn, key, 0));
  int64_t newest = 0;
  for (const SessionKey& child : children) {
    ASSIGN_OR_RETURN(const int64_t updated, DeleteIfIdle(txn, child, before));
    newest = std::max(newest, updated);
  }
  row.record.set_updated(newest);
  RETURN_IF_ERROR(newest == 0 ? DeleteWithDerived(txn, key) : WriteSession(txn, row).status());
  return newest;
}

}  // namespace

absl::StatusOr<Session> ShortTerm::Open(Transaction& txn, const SessionKey& key, absl::Time now) {
  ASSIGN_OR_RETURN(SessionRow row, ReadSession(txn, key));
  Session session{std::move(row)};
  session.record.set_updated(absl::ToUnixMicros(now));
  if (session.version == 0) {
    session.record.set_created(session.record.updated());
    session.record.set_history_stamp(RandomStamp());
    ASSIGN_OR_RETURN(const UserRow user, ReadUser(txn, key));
    session.user_generation = user.generation;
  } else {
    session.stored_record = session.record.SerializeAsString();
  }
  return session;
}

absl::Status ShortTerm::LoadHistory(Transaction& txn, Session& session) {
  History& history = session.history;
  session.lineage = txn.lineage();
  const int64_t stored = session.record.last_sequence() - std::ssize(session.changes.appended);
  int64_t loaded = 0;
  if (const auto cached = cache_.Get(session.key.Joined()); cached && cached->lineage == session.lineage &&
                                                            cached->stamp == session.record.history_stamp() &&
                                                            cached->last_sequence <= stored) {
    // Counting references would wait for each of these in turn.
    for (const WindowMessage& item : cached->history.window) {
      __builtin_prefetch(item.entry.get());
      __builtin_prefetch(item.memo.get());
    }
    history = cached->history;
    loaded = cached->last_sequence;
  } else {
    ASSIGN_OR_RETURN(storage::Checkpoint checkpoint, ReadCheckpoint(txn, session.key, stored));
    if (session.changes.rewound_to) RETURN_IF_ERROR(AfterRewind(txn, session, checkpoint));
    loaded = checkpoint.window().folded_through();
    std::set<int64_t> raw(checkpoint.window().standing().begin(), checkpoint.window().standing().end());
    raw.insert(checkpoint.window().pinned());
    for (const int64_t sequence : raw) RETURN_IF_ERROR(ReadIntoWindow(txn, sequence, sequence, session));
    history.checkpoint = std::make_shared<storage::Checkpoint>(std::move(checkpoint));
  }
  RETURN_IF_ERROR(ReadIntoWindow(txn, loaded + 1, stored, session));
  for (const StoredMessage& row : session.changes.appended) history.window.emplace_back(row.entry);
  if (session.frame().drafted_through() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(session.summary_jobs, ReadJobs(txn, session.key, Job::Kind::kSummary));
  std::erase_if(session.summary_jobs, [&](const Job& job) { return job.last > stored; });
  return absl::OkStatus();
}

absl::Status ShortTerm::ReadIntoWindow(Transaction& txn, int64_t first, int64_t last, Session& session) const {
  std::vector<WindowMessage>& window = session.history.window;
  RETURN_IF_ERROR(ReadEntries(txn, session.key, first, last,
                              [&](storage::LogEntry entry) { window.emplace_back(std::move(entry)); }));
  if (!session.record.has_revisions() || first > last) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<Revision> revisions, ReadRevisions(txn, session.key, first, last));
  for (const Revision& revision : revisions) ReviseWindow(revision, counter_, window);
  return absl::OkStatus();
}

absl::Status ShortTerm::Unfold(Transaction& txn, Session& session) const {
  storage::Checkpoint whole;
  if (const storage::Digest& digest = session.history.checkpoint->digest(); digest.has_plan())
    *whole.mutable_digest()->mutable_plan() = digest.plan();
  std::vector<WindowMessage>& window = session.history.window;
  window.clear();
  RETURN_IF_ERROR(
      ReadIntoWindow(txn, 1, session.record.last_sequence() - std::ssize(session.changes.appended), session));
  for (const StoredMessage& row : session.changes.appended) window.emplace_back(row.entry);
  session.Apply(SessionEdit{.frame = {.causes = {v1::EPOCH_CAUSE_FOLD}}, .checkpoint = std::move(whole)});
  return absl::OkStatus();
}

absl::Status ShortTerm::LoadLastCall(Transaction& txn, Session& session) {
  std::shared_ptr<const KeptCall>& last = session.history.last_call;
  ASSIGN_OR_RETURN(last, ReadKeptCall(txn, session.key, session.record.last_call(), last));
  return absl::OkStatus();
}

size_t ShortTerm::AddedBytes(const SessionChanges& changes) {
  size_t bytes = 0;
  for (const StoredMessage& row : changes.appended) bytes += row.entry.ByteSizeLong() + row.original.size();
  for (const storage::Memory& memory : changes.memories) bytes += memory.ByteSizeLong();
  return bytes;
}

absl::StatusOr<bool> ShortTerm::Commit(const CallContext& call, Session& session, const Step& first) {
  if (session.changes.request_id.empty() && session.record.SerializeAsString() == session.stored_record) return true;
  std::vector<const storage::LogEntry*> appended;
  appended.reserve(session.changes.appended.size());
  for (const StoredMessage& row : session.changes.appended) appended.push_back(&row.entry);
  if (std::ranges::any_of(appended, [&](const auto* entry) { return MayBeOutcome(*entry, session); })) {
    // A new branch is not stored yet.
    const SessionKey from{session.key, session.version == 0 ? session.record.parent().session() : session.key.session};
    RETURN_IF_ERROR(
        store_.Read(call, [&](Transaction& txn) { return RememberOutcomes(txn, from, appended, session); }));
  }
  RETURN_IF_ERROR(call.Charge(AddedBytes(session.changes)));
  bool lost = false;
  const auto write = [&](Transaction& txn, const UserRow& user) -> absl::Status {
    if (const absl::Status status = first ? first(txn) : absl::OkStatus(); !status.ok()) {
      lost = absl::IsAborted(status);
      return status;
    }
    // It reads what a branch shares with its own parent, which writing the session may change.
    if (session.changes.rewound_to) RETURN_IF_ERROR(DetachBranches(txn, session.key, *session.changes.rewound_to));
    ASSIGN_OR_RETURN(const bool written, WriteSession(txn, session));
    lost = !written || (session.user_generation != 0 && session.user_generation != user.generation);
    return lost ? absl::AbortedError("the session changed") : WriteChanges(txn, session);
  };
  const absl::Status status = WriteAsUser(call, store_, session.key, write);
  if (lost) return false;
  RETURN_IF_ERROR(status);
  return true;
}

void ShortTerm::Cache(Session session) {
  const size_t bytes = SizeOf(session.history);
  cache_.Put(session.key.Joined(),
             std::make_shared<Cached>(Cached{session.lineage, session.record.history_stamp(),
                                             session.record.last_sequence(), std::move(session.history)}),
             bytes);
}

absl::Status ShortTerm::Redact(const CallContext& call, const SessionKey& key, int64_t sequence,
                               const std::string& replacement) {
  ASSIGN_OR_RETURN(const std::vector<SessionKey> changed,
                   RedactEverywhere(call, store_, key, {sequence, replacement, counter_}));
  for (const SessionKey& each : changed) cache_.Erase(each.Joined());
  return absl::OkStatus();
}

absl::Status ShortTerm::Delete(const CallContext& call, const SessionKey& key) {
  return WriteAsUser(call, store_, key, [&](Transaction& txn, const UserRow&) -> absl::Status {
    RETURN_IF_ERROR(ReadExistingSession(txn, key).status());
    ASSIGN_OR_RETURN(std::vector<SessionKey> keys, ReadBranches(txn, key));
    keys.push_back(key);
    for (const SessionKey& each : keys) {
      cache_.Erase(each.Joined());
      if (keys.size() == 1) RETURN_IF_ERROR(DetachBranches(txn, each, 0));
      RETURN_IF_ERROR(DeleteWithDerived(txn, each));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<size_t> ShortTerm::DeleteIdle(const CallContext& call, const std::optional<std::string>& tenant,
                                             absl::Time before) {
  const int64_t micros = absl::ToUnixMicros(before);
  ASSIGN_OR_RETURN(const std::vector<SessionKey> idle, store_.Fetch(call, [&](Transaction& txn) {
    return tenant ? ReadIdleSessions(txn, *tenant, micros, kDeletedAtOnce)
                  : ReadIdleTransientSessions(txn, micros, kDeletedAtOnce);
  }));
  for (const SessionKey& key : idle) {
    cache_.Erase(key.Joined());
    RETURN_IF_ERROR(store_.Write(call, [&](Transaction& txn) -> absl::Status {
      RETURN_IF_ERROR(ContinueUserWrite(txn, key).status());
      return DeleteIfIdle(txn, key, micros).status();
    }));
  }
  return idle.size();
}

}  // namespace contextd
