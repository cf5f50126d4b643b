#include "service/assembly/fold/fold_now.h"

#include <algorithm>

#include "memory/session/message.h"
#include "memory/summary/handoff.h"
#include "memory/summary/jobs.h"
#include "memory/summary/plan.h"
#include "service/assembly/fold/checkpoint_builder.h"
#include "service/assembly/shape/text.h"

namespace contextd {
namespace {

constexpr double kDigestShare = 0.6;
constexpr int kConclusionTokens = 150;

absl::Status TakeOver(const v1::Handoff& handoff, Session& session) {
  if (session.record.last_sequence() > 0) {
    return absl::FailedPreconditionError("handoff: the session has messages already; hand over to a new session_id");
  }
  storage::Checkpoint checkpoint;
  *checkpoint.mutable_digest() = DigestOf(handoff);
  if (const storage::Digest& old = session.history.checkpoint->digest(); old.has_plan())
    *checkpoint.mutable_digest()->mutable_plan() = old.plan();
  session.Apply(SessionEdit{.frame = {.causes = {v1::EPOCH_CAUSE_FIRST_CALL}}, .checkpoint = std::move(checkpoint)});
  return absl::OkStatus();
}

// The last thing that the model said in the current step.
storage::Note LastReply(const Session& session, const TokenCounter& counter) {
  storage::Note note;
  const std::vector<WindowMessage>& window = session.history.window;
  const auto reply = std::find_if(window.rbegin(), window.rend(), [](const WindowMessage& item) {
    return item.message().role() == v1::ROLE_ASSISTANT && !item.message().redacted() &&
           !IsBlank(TextOf(item.message()));
  });
  if (reply == window.rend() || reply->sequence() < session.history.checkpoint->digest().plan().step_from())
    return note;
  const std::string text = TextOf(reply->message());
  note.set_sequence(reply->sequence());
  note.set_text(
      counter.Fits(text, kConclusionTokens) ? text : ShortenProse(text, {kConclusionTokens, note.sequence(), counter}));
  return note;
}

absl::StatusOr<v1::FoldSessionResponse> FoldMessages(Session& session, const v1::FoldSessionRequest& request, int limit,
                                                     const v1::HistoryOptions& options, const Model& model) {
  v1::FoldSessionResponse reply;
  const std::vector<Unit> all = SplitUnits(session.history.window);
  const bool open =
      !all.empty() && (all.back().front().message().role() != v1::ROLE_ASSISTANT || IsExchange(all.back()));
  const size_t start = StartOfTurns(all, request.keep_turns());
  const int64_t first_kept = start < all.size() ? all[start].front().sequence()
                             : open             ? all.back().front().sequence()
                                                : kNewest;
  const CheckpointBuilder builder(session, open || request.keep_turns() > 0 ? LiveSequence(session) : 0, options,
                                  model);
  const std::vector<Unit>& units = builder.units();
  const size_t count = std::ranges::count_if(units, [&](Unit unit) { return unit.front().sequence() < first_kept; });
  if (count == 0) {
    if (!request.has_summary()) return reply;
    return absl::FailedPreconditionError(
        "there are no messages for the summary to replace; lower keep_turns or append first");
  }
  reply.set_first_sequence(units.front().front().sequence());
  reply.set_last_sequence(units[count - 1].back().sequence());
  session.Apply(builder.Finish(builder.Build(count, static_cast<int>(limit * kDigestShare), "",
                                             request.has_summary() ? &request.summary() : nullptr)));
  if (!request.has_summary()) session.Apply(RequestSummaries(0, session));
  return reply;
}

}  // namespace

absl::StatusOr<v1::FoldSessionResponse> FoldNow(Session& session, const v1::FoldSessionRequest& request, int limit,
                                                const v1::HistoryOptions& options, const Model& model) {
  if (request.has_handoff()) RETURN_IF_ERROR(TakeOver(request.handoff(), session));
  if (!request.has_plan()) return FoldMessages(session, request, limit, options, model);

  v1::FoldSessionResponse reply;
  const storage::Note last_reply = LastReply(session, model.counter);
  const storage::Plan before = session.history.checkpoint->digest().plan();
  if (request.has_summary() || request.plan().current_step() != before.current_step()) {
    ASSIGN_OR_RETURN(reply, FoldMessages(session, request, limit, options, model));
  }
  storage::Checkpoint checkpoint = *session.history.checkpoint;
  SetPlan(request.plan(), last_reply, checkpoint.window().folded_through() + 1, *checkpoint.mutable_digest());
  if (checkpoint.digest().plan().SerializeAsString() != before.SerializeAsString())
    session.Apply(
        SessionEdit{.frame = {.causes = {v1::EPOCH_CAUSE_PLAN_CHANGED}}, .checkpoint = std::move(checkpoint)});
  return reply;
}

}  // namespace contextd
