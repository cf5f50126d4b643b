#include "memory/background/chat_worker.h"

#include <google/protobuf/util/time_util.h>
#include <spdlog/spdlog.h>

#include <deque>

#include "memory/background/model_notes.h"
#include "memory/long_term/facts.h"
#include "memory/session/message.h"
#include "memory/store/tables/memories.h"
#include "memory/store/tables/sessions.h"
#include "memory/summary/drafts.h"
#include "retrieval/text/cues.h"

namespace contextd {
namespace {

// After this long without a sign of its worker, as after a crash, a job is due again. Doing one twice is harmless.
constexpr absl::Duration kLease = absl::Minutes(2);
// The pause after each is twice the last, from a second: a quarter of an hour in all.
constexpr int kMostFailures = 11;
constexpr int64_t kFactsShown = 100;

}  // namespace

ChatWorker::ChatWorker(Store& store, const ChatModel& chat, TokenCounter counter, std::function<absl::Time()> clock)
    : store_(store), chat_(chat), counter_(counter), clock_(std::move(clock)), thread_([this] {
        return Background::ResultOf(DoOne());
      }) {}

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
  ASSIGN_OR_RETURN(std::optional<Job> due, store_.Fetch(call_, [&](Transaction& txn) { return ReadDueJob(txn, now); }));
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
  v1::HistoryOptions options;
  std::vector<Speech> messages;
  std::deque<Notes> notes;
  std::vector<const Notes*> extracted;
  RETURN_IF_ERROR(store_.Read(call_, [&](Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(const SessionRow session, ReadSession(txn, job.key));
    options = session.record.frame().setting().history();
    return ReadEntries(txn, job.key, job.first, job.last, [&](const storage::LogEntry& entry) {
      messages.push_back(Speech::Of(entry));
      extracted.push_back(&notes.emplace_back(TakeNotes(entry)));
    });
  }));
  const auto renew = [&] {
    job.due = clock_() + kLease;
    return Save(job);
  };
  ASSIGN_OR_RETURN(
      const std::vector<storage::Note> written,
      WriteNotes(call_, chat_, messages, std::min(options.summary_tokens(), options.summaries_tokens()), renew));
  if (!written.empty()) job.draft = MakeDraft(written, extracted, options, counter_);
  return absl::OkStatus();
}

absl::Status ChatWorker::FindFacts(Job& job) {
  while (job.next <= job.last) {
    Scope scope{job.key};
    v1::Message request;
    std::string asked;
    std::vector<storage::Memory> known;
    RETURN_IF_ERROR(store_.Read(call_, [&](Transaction& txn) -> absl::Status {
      RETURN_IF_ERROR(ReadEntries(txn, job.key, job.next - 1, job.next, [&](const storage::LogEntry& entry) {
        const v1::Message& message = entry.message();
        if (entry.do_not_remember() || message.redacted()) return;
        if (message.sequence() < job.next && message.role() == v1::ROLE_ASSISTANT) asked = TextOf(message);
        if (message.sequence() == job.next && message.role() == v1::ROLE_USER) request = message;
      }));
      if (request.parts().empty()) return absl::OkStatus();
      ASSIGN_OR_RETURN(const SessionRow session, ReadSession(txn, job.key));
      scope.memory_namespace = session.record.memory_namespace();
      ASSIGN_OR_RETURN(known, ReadKeyedMemories(txn, scope, clock_(), kFactsShown));
      return absl::OkStatus();
    }));
    const std::string said = TextOf(request);
    if (IsBlank(said) || HasCue(said, Cue::kSmallTalk)) {
      ++job.next;
      continue;
    }
    ASSIGN_OR_RETURN(std::vector<storage::Memory> facts, ExtractFacts(call_, chat_, asked, said, known));
    for (storage::Memory& fact : facts) {
      fact.set_memory_namespace(scope.memory_namespace);
      fact.set_source(job.key.session);
      fact.set_sequence(request.sequence());
      fact.set_time(google::protobuf::util::TimeUtil::TimestampToMicroseconds(request.time()));
    }
    Job done = job;
    ++done.next;
    done.due = clock_() + kLease;
    RETURN_IF_ERROR(Save(done, [&](Transaction& txn) { return PutExtractedFacts(txn, job.key, facts, clock_()); }));
    job = done;
  }
  return absl::OkStatus();
}

}  // namespace contextd
