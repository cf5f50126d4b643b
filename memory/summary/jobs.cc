#include "memory/summary/jobs.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "memory/session/typed.h"
#include "memory/summary/written.h"

namespace contextd {
namespace {

// A job is read whole.
constexpr int64_t kMostMessages = 256;

std::vector<Job> JobsFor(Job::Kind kind, int64_t done, int64_t last, const Session& session) {
  std::vector<Job> jobs;
  for (int64_t first = done + 1; first <= last; first += kMostMessages) {
    jobs.push_back({.key = session.key,
                    .kind = kind,
                    .first = first,
                    .last = std::min(first + kMostMessages - 1, last),
                    .stamp = RandomStamp(),
                    .due = absl::FromUnixMicros(session.record.updated())});
  }
  return jobs;
}

}  // namespace

SessionEdit RequestSummaries(double fullness, const Session& session) {
  const storage::Frame& frame = session.frame();
  const v1::HistoryOptions& options = frame.setting().history();
  if (!frame.setting().drafts_summaries() || SummaryTokens(options, frame.setting().history_allowance()) == 0)
    return {};
  const storage::Checkpoint& checkpoint = *session.history.checkpoint;
  int64_t through = checkpoint.window().folded_through();
  // A fold made before there was a chat server, or with the caller's own summary, is left as it is.
  int64_t done = std::max(frame.drafted_through(), session.changes.folded ? 0 : through);
  for (const storage::Summary& summary : checkpoint.digest().summaries()) {
    if (summary.writer() == storage::WRITER_CALLER) done = std::max(done, summary.last_sequence());
  }
  int64_t under = frame.drafted_under();
  if (fullness >= kSummariseFrom && under != checkpoint.sequence() + 1) {
    under = checkpoint.sequence() + 1;
    through = session.record.last_sequence();
  }
  return {.frame = {.drafts = FrameEdit::Drafts{std::max(done, through), under}},
          .new_jobs = JobsFor(Job::Kind::kSummary, done, through, session)};
}

SessionEdit RequestFacts(const Session& session) {
  const int64_t done = session.frame().facts_through();
  SessionEdit edit{.frame = {.facts_through = session.record.last_sequence()}};
  const auto is_new_from_user = [&](const WindowMessage& item) {
    return item.sequence() > done && IsFromPerson(item.message());
  };
  if (std::ranges::any_of(session.history.window, is_new_from_user))
    edit.new_jobs = JobsFor(Job::Kind::kFacts, done, session.record.last_sequence(), session);
  return edit;
}

}  // namespace contextd
