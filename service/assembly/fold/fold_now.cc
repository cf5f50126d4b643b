#include "service/assembly/fold/fold_now.h"

#include <algorithm>

#include "memory/session/message.h"
#include "memory/session/quotable.h"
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
  CredentialFilter credentials;
  const std::string text(absl::StripAsciiWhitespace(QuotableText(reply->message(), credentials)));
  note.set_sequence(reply->sequence());
  const int64_t original = session.frame().setting().names_originals() ? note.sequence() : 0;
  note.set_text(counter.Fits(text, kConclusionTokens) ? text
                                                      : ShortenProse(text, {kConclusionTokens, original, counter}));
  return note;
}

// Whether the newest turn still awaits its reply.
bool IsTurnOpen(const std::vector<Unit>& units) {
  return !units.empty() && (units.back().front().message().role() != v1::ROLE_ASSISTANT || IsExchange(units.back()) ||
                            units.back().back().message().unfinished());
}

// The first message that stays raw.
int64_t FirstKept(const Session& session, const v1::FoldSessionRequest& request) {
  const std::vector<Unit> units = SplitUnits(session.history.window);
  const size_t start = StartOfTurns(units, request.keep_turns());
  if (start < units.size()) return units[start].front().sequence();
  return IsTurnOpen(units) ? units.back().front().sequence() : kNewest;
}

absl::StatusOr<v1::FoldSessionResponse> FoldMessages(Session& session, const v1::FoldSessionRequest& request,
                                                     const FoldSetting& setting) {
  v1::FoldSessionResponse reply;
  const bool open = IsTurnOpen(SplitUnits(session.history.window));
  const int64_t first_kept = FirstKept(session, request);
  const CheckpointBuilder builder(session, open || request.keep_turns() > 0 ? LiveSequence(session) : 0, setting);
  const std::vector<Unit>& units = builder.units();
  const size_t count = std::ranges::count_if(units, [&](Unit unit) { return unit.front().sequence() < first_kept; });
  if (count == 0) {
    if (!request.has_summary()) return reply;
    return absl::FailedPreconditionError(
        "there are no messages for the summary to replace; lower keep_turns or append first");
  }
  reply.set_first_sequence(units.front().front().sequence());
  reply.set_last_sequence(units[count - 1].back().sequence());
  const int whole = session.frame().setting().keeps_given() ? builder.WholeTokens() : 0;
  session.Apply(builder.Finish(builder.Build(count, whole + static_cast<int>(setting.slot * kDigestShare),
                                             request.has_summary() ? &request.summary() : nullptr)));
  if (!request.has_summary()) session.Apply(RequestSummaries(0, session));
  return reply;
}

}  // namespace

absl::StatusOr<v1::FoldSessionResponse> FoldNow(Session& session, const v1::FoldSessionRequest& request,
                                                const FoldSetting& setting) {
  if (request.has_handoff()) RETURN_IF_ERROR(TakeOver(request.handoff(), session));
  if (!request.has_plan()) return FoldMessages(session, request, setting);
  // The plan changes first, so that the fold knows which step's talk is over.
  const storage::Plan before = session.history.checkpoint->digest().plan();
  const bool folds = request.has_summary() || request.plan().current_step() != before.current_step();
  storage::Checkpoint checkpoint = *session.history.checkpoint;
  const int64_t next = std::max(checkpoint.window().folded_through() + 1,
                                std::min(FirstKept(session, request), session.record.last_sequence() + 1));
  SetPlan(request.plan(), LastReply(session, setting.model.counter), next, *checkpoint.mutable_digest());
  if (checkpoint.digest().plan().SerializeAsString() != before.SerializeAsString())
    session.Apply(
        SessionEdit{.frame = {.causes = {v1::EPOCH_CAUSE_PLAN_CHANGED}}, .checkpoint = std::move(checkpoint)});
  return folds ? FoldMessages(session, request, setting) : v1::FoldSessionResponse();
}

}  // namespace contextd
