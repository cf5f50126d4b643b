#include "memory/background/chat_worker.h"

#include <google/protobuf/util/time_util.h>
#include <spdlog/spdlog.h>

#include "memory/background/model_notes.h"
#include "memory/long_term/facts.h"
#include "memory/session/message.h"
#include "memory/session/stored/forks.h"
#include "memory/session/typed.h"
#include "memory/store/tables/memories.h"
#include "memory/store/tables/revisions.h"
#include "memory/store/tables/sessions.h"
#include "memory/summary/written.h"
#include "retrieval/meaning/reading.h"

namespace contextd {
namespace {

// After this long without a sign of its worker, as after a crash, a job is due again. Doing one twice is harmless.
constexpr absl::Duration kLease = absl::Minutes(2);
// The pause after each is twice the last, from a second: a quarter of an hour in all.
constexpr int kMostFailures = 11;
constexpr int64_t kFactsShown = 100;
// After so many messages of a long job, it is another user's turn.
constexpr int64_t kMessagesInTurn = 8;

// The written summary that ends where the job starts, whether or not a fold has adopted it. It may be empty.
absl::StatusOr<storage::Summary> ReadSummaryBefore(Transaction& txn, const Job& job) {
  ASSIGN_OR_RETURN(storage::Checkpoint checkpoint, ReadCheckpoint(txn, job.key, kNewest));
  ASSIGN_OR_RETURN(const std::vector<Job> jobs, ReadJobs(txn, job.key, Job::Kind::kSummary));
  auto& summaries = *checkpoint.mutable_digest()->mutable_summaries();
  for (const Job& other : jobs) {
    if (other.draft) *summaries.Add() = *other.draft;
  }
  const auto found = std::ranges::find_if(summaries, [&](const storage::Summary& summary) {
    return !summary.partial() && summary.first_sequence() > 0 && summary.last_sequence() + 1 == job.first;
  });
  return found != summaries.end() ? *found : storage::Summary();
}

}  // namespace

ChatWorker::ChatWorker(Store& store, const ChatModel& chat, std::function<absl::Time()> clock)
    : store_(store), chat_(chat), clock_(std::move(clock)), thread_([this] { return Background::ResultOf(DoOne()); }) {}

absl::Status ChatWorker::Save(const Job& job, Store::Work also) {
  return store_.Write(call_, [&](Transaction& txn) -> absl::Status {
    RETURN_IF_ERROR(ContinueUserWrite(txn, job.key).status());
    ASSIGN_OR_RETURN(const bool stands, UpdateJob(txn, job));
    if (!stands) return absl::AbortedError("the job no longer stands");
    RETURN_IF_ERROR(also(txn));
    return job.due || job.kind == Job::Kind::kSummary ? absl::OkStatus() : DeleteJob(txn, job);
  });
}

absl::Status ChatWorker::Save(const Job& job) {
  return Save(job, [](Transaction&) { return absl::OkStatus(); });
}

absl::StatusOr<bool> ChatWorker::DoOne() {
  const absl::Time now = clock_();
  ASSIGN_OR_RETURN(std::optional<Job> due,
                   store_.Fetch(call_, [&](Transaction& txn) { return ReadDueJob(txn, now, rota_); }));
  if (!due) return false;
  Job& job = *due;
  ASSIGN_OR_RETURN(const bool ours,
                   store_.Change(call_, [&](Transaction& txn) { return ClaimJob(txn, job, now, now + kLease); }));
  if (!ours) return true;

  const absl::Status status = job.kind == Job::Kind::kSummary ? Draft(job) : FindFacts(job);
  if (absl::IsAborted(status)) return true;
  job.due.reset();
  if (status.ok()) {
    job.error.clear();
    if (job.kind == Job::Kind::kFacts && job.next <= job.last) job.due = now;
  } else if (absl::IsCancelled(status)) {
    job.due = now;
  } else {
    job.error = std::string(status.message());
    if (++job.failures < kMostFailures) job.due = clock_() + absl::Seconds(1 << (job.failures - 1));
    spdlog::warn(R"("event":"chat_job_failed","failures":{},"error":{})", job.failures, Quoted(job.error));
  }
  absl::Status saved = Save(job);
  if (!saved.ok() && !absl::IsAborted(saved)) return saved;
  return !absl::IsCancelled(status);
}

absl::Status ChatWorker::Draft(Job& job) {
  int tokens = 0;
  storage::Summary before;
  std::vector<Speech> messages;
  Coverage coverage{.first = job.first, .last = job.last};
  RETURN_IF_ERROR(store_.Read(call_, [&](Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(const SessionRow session, ReadSession(txn, job.key));
    const storage::Setting& setting = session.record.frame().setting();
    tokens = SummaryTokens(setting.history(), setting.history_allowance());
    // A segment's summary must stand alone, since it moves to long-term memory.
    if (setting.history().retention() != v1::RETENTION_SEGMENTED) {
      ASSIGN_OR_RETURN(before, ReadSummaryBefore(txn, job));
    }
    CredentialFilter credentials;
    return ReadRevisedEntries(txn, job.key, job.first, job.last, [&](const storage::LogEntry& entry) {
      messages.push_back(Speech::Of(entry, credentials));
      coverage.do_not_remember |= entry.do_not_remember();
    });
  }));
  if (!before.notes().empty()) coverage.first = before.first_sequence();
  coverage.do_not_remember |= std::ranges::any_of(before.notes(), &storage::Note::do_not_remember);
  const auto renew = [&] {
    job.due = clock_() + kLease;
    return Save(job);
  };
  // The model cannot list rules that it was never shown.
  const bool knows_rules = before.notes().empty() || before.states_rules();
  ASSIGN_OR_RETURN(storage::Summary written, WriteSummary(call_, chat_, std::move(before), messages, tokens, renew));
  if (written.notes().empty()) return absl::OkStatus();
  written.set_states_rules(written.states_rules() && knows_rules);
  SetCoverage(coverage, written);
  job.draft = std::move(written);
  return absl::OkStatus();
}

absl::Status ChatWorker::FindFacts(Job& job) {
  for (const int64_t last = std::min(job.last, job.next + kMessagesInTurn - 1); job.next <= last;) {
    Scope scope{job.key};
    v1::Message request;
    std::string asked;
    std::string project;
    CredentialFilter credentials;
    std::vector<storage::Memory> known;
    RETURN_IF_ERROR(store_.Read(call_, [&](Transaction& txn) -> absl::Status {
      RETURN_IF_ERROR(ReadRevisedEntries(txn, job.key, job.next - 1, job.next, [&](const storage::LogEntry& entry) {
        const v1::Message& message = entry.message();
        if (entry.do_not_remember() || message.redacted() || message.author() == v1::AUTHOR_HARNESS) return;
        if (message.sequence() < job.next && message.role() == v1::ROLE_ASSISTANT)
          asked = QuotableText(message, credentials);
        if (message.sequence() == job.next && message.role() == v1::ROLE_USER) request = message;
      }));
      if (request.parts().empty()) return absl::OkStatus();
      ASSIGN_OR_RETURN(const SessionRow session, ReadSession(txn, job.key));
      scope.memory_namespace = session.record.memory_namespace();
      project = session.record.scope();
      ASSIGN_OR_RETURN(known, ReadKeyedMemories(txn, scope, clock_(), kFactsShown));
      std::erase_if(known, std::mem_fn(&storage::Memory::has_withheld));
      return absl::OkStatus();
    }));
    const std::string said(TypedPart(QuotableText(request, credentials), request));
    if (IsBlank(said) || IsSmallTalk(said)) {
      ++job.next;
      continue;
    }
    ASSIGN_OR_RETURN(std::vector<storage::Memory> facts, ExtractFacts(call_, chat_, asked, said, known));
    for (storage::Memory& fact : facts) {
      fact.set_memory_namespace(scope.memory_namespace);
      fact.set_scope(project);
      fact.set_source(job.key.session);
      fact.set_sequence(request.sequence());
      fact.set_time(google::protobuf::util::TimeUtil::TimestampToMicroseconds(request.time()));
    }
    Job done = job;
    ++done.next;
    done.due = clock_() + kLease;
    RETURN_IF_ERROR(Save(done, [&](Transaction& txn) -> absl::Status {
      ASSIGN_OR_RETURN(const SessionRow now, ReadSession(txn, job.key));
      for (storage::Memory& fact : facts) {
        if (now.record.abandoned()) fact.set_memory_namespace(Unrecalled(job.key));
      }
      return PutExtractedFacts(txn, job.key, facts, clock_());
    }));
    job = done;
  }
  return absl::OkStatus();
}

}  // namespace contextd
