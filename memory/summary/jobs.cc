#include "memory/summary/jobs.h"

#include <algorithm>

#include "memory/store/tables/users.h"

namespace contextd {
namespace {

constexpr double kDraftFrom = 0.7;
// A job is read whole.
constexpr int64_t kMostMessages = 256;

void Request(Job::Kind kind, int64_t done, int64_t last, Session& session) {
  for (int64_t first = done + 1; first <= last; first += kMostMessages) {
    session.changes.new_jobs.push_back({.key = session.key,
                                        .kind = kind,
                                        .first = first,
                                        .last = std::min(first + kMostMessages - 1, last),
                                        .stamp = RandomStamp(),
                                        .due = absl::FromUnixMicros(session.record.updated())});
  }
}

}  // namespace

void RequestSummaries(double fullness, Session& session) {
  storage::Frame& frame = *session.record.mutable_frame();
  const v1::HistoryOptions& options = frame.setting().history();
  if (!frame.setting().drafts_summaries() || std::min(options.summary_tokens(), options.summaries_tokens()) == 0)
    return;
  const storage::Checkpoint& checkpoint = *session.history.checkpoint;
  // A fold made before there was a chat server, or with the caller's own summary, is left as it is.
  int64_t through = checkpoint.window().folded_through();
  if (!session.changes.folded) frame.set_drafted_through(std::max(frame.drafted_through(), through));
  if (fullness >= kDraftFrom && frame.drafted_under() != checkpoint.sequence() + 1) {
    frame.set_drafted_under(checkpoint.sequence() + 1);
    through = session.record.last_sequence();
  }
  Request(Job::Kind::kSummary, frame.drafted_through(), through, session);
  frame.set_drafted_through(std::max(frame.drafted_through(), through));
}

void RequestFacts(Session& session) {
  storage::Frame& frame = *session.record.mutable_frame();
  const auto is_new_request = [&](const WindowMessage& item) {
    return item.sequence() > frame.facts_through() && item.message().role() == v1::ROLE_USER;
  };
  if (std::ranges::any_of(session.history.window, is_new_request))
    Request(Job::Kind::kFacts, frame.facts_through(), session.record.last_sequence(), session);
  frame.set_facts_through(session.record.last_sequence());
}

}  // namespace contextd
