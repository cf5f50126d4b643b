#include "service/assembly/assemble.h"

#include <algorithm>

#include "base/status.h"
#include "memory/session/message.h"
#include "memory/summary/jobs.h"
#include "service/assembly/binding.h"
#include "service/assembly/epoch.h"
#include "service/assembly/fold/fold.h"
#include "service/assembly/fold/own_summary.h"
#include "service/assembly/fold/payoff.h"
#include "service/assembly/questions.h"
#include "service/assembly/render/body.h"
#include "service/assembly/render/call_ids.h"
#include "service/assembly/slots/live_turn.h"
#include "service/formats/tokens.h"

namespace contextd {
namespace {

// When the provider's cache has expired anyway, a fold is taken from this much of the history slot on.
constexpr double kNearlyFull = 0.75;

// Leaving reasoning out changes the prefix of the reasoning after it, so this goes on until nothing more must go.
void SettleReasoning(Draft& draft) {
  for (int64_t from = -1; from != draft.frame().reasoning_from();) {
    from = draft.frame().reasoning_from();
    draft.Apply(BindReasoning(draft));
  }
}

// Whether a fold would cost no cache hit.
bool IsFoldFree(const Draft& draft, const FoldRoom& room) {
  const v1::Model& facts = *draft.input.model.facts;
  // Inside a turn, a model that binds its reasoning would still lose all of that.
  const bool loses_reasoning = draft.frame().request() == draft.live_sequence && draft.input.model.binds_reasoning();
  return draft.cache_expired && !loses_reasoning && room.prefix + room.limit >= facts.min_cached_tokens();
}

// An agent that sets the size of its history, and has not asked for `auto` by name, means to use that room.
bool FoldsWhenItPays(const Agent& agent) {
  const v1::Agent& given = agent.definition();
  return agent.settings().automatic() && !(given.profile().empty() && given.budget().has_history());
}

// It must give the same request again.
bool IsRetry(const Draft& draft) {
  return draft.frame().epoch() > 0 && draft.session().record.last_sequence() == draft.frame().sent_through();
}

void RequestModelWork(Draft& draft) {
  const Agent& agent = draft.input.agent;
  double fullness = Fullness(draft.conversation(), draft.allowance().history(), agent.settings().history());
  if (FoldsWhenItPays(agent)) fullness = std::max(fullness, WeighFold(draft, /*cache_lost=*/false).ripeness);
  draft.Apply(RequestSummaries(fullness, draft.session()));
  draft.Apply(AskForOwnSummary(fullness, draft));
  if (draft.input.has_chat_server && agent.definition().chat_server().extract_facts())
    draft.Apply(RequestFacts(draft.session()));
}

}  // namespace

absl::StatusOr<Draft> BeginDraft(const AssemblyInput& input, ShownMemories memories, Session& session) {
  const auto& [request, agent, background, model, params, has_chat_server, client, amends] = input;
  if (session.record.last_sequence() == 0 && IsBlank(request.task()))
    return absl::FailedPreconditionError("the session has no messages; send the user's message in turn, or a task");
  if (request.has_session_context()) session.record.set_session_context(request.session_context());

  Draft draft(input, std::move(memories), session);
  draft.Apply(DropDeletedMemories(draft));
  draft.Apply(ChoosePassagesAgain(draft));
  FrameEdit retirement = RetireLastTurn(draft);
  draft.rewrote_last_turn = !retirement.removed_injections.empty();
  draft.Apply(std::move(retirement));
  ASSIGN_OR_RETURN(draft.output, PlanOutput(agent, request.output(), params, model, LiveText(request, session)));
  draft.Apply(InjectInstructions(draft));
  draft.Apply(PromptToGoOn(draft));

  draft.system = BuildSystemSlot(agent, background, draft.output.standing, session, model);
  draft.system.tokens += OptionTokens(params, draft.Schema(), model);
  ASSIGN_OR_RETURN(draft.budget,
                   Budget::Create(agent, model, params, draft.output.reserve, draft.system.tokens, draft.calibration));
  return draft;
}

void FixPrefix(Offer offer, Draft& draft) {
  draft.offer = std::move(offer);
  draft.budget.Settle(draft.offer.tokens);
  draft.Apply(AdoptSetting(draft));
}

absl::StatusOr<std::optional<FoldRoom>> PlanFold(Draft& draft) {
  if (draft.input.client != nullptr) draft.Apply(FoldWhatIsDropped(draft.session(), draft.input));
  SettleReasoning(draft);
  const int with_documents = draft.Room() - draft.Tokens(v1::SLOT_RETRIEVED);
  const int most = with_documents + draft.Tokens(v1::SLOT_SYSTEM);
  if ((draft.input.client != nullptr ? with_documents : most) < 0) return TooLarge(draft);
  const int left = with_documents - draft.conversation().document_tokens;
  FoldRoom room{.limit = std::min(draft.allowance().history(), most),
                .prefix = draft.system.tokens + draft.offer.tokens,
                .most = most};
  const v1::Profile& settings = draft.input.agent.settings();
  if (settings.automatic()) room.kept = TokensToKeep(draft);
  const double fullness = Fullness(draft.conversation(), std::min(room.limit, left), settings.history());
  if (fullness > 1 || left < 0) return room;
  const bool free = IsFoldFree(draft, room);
  if (FoldsWhenItPays(draft.input.agent) && !IsRetry(draft)) {
    // No cache holds the history of a session's first request either.
    const Payoff payoff = WeighFold(draft, /*cache_lost=*/free || draft.frame().sent().empty());
    if (payoff.ripeness >= 1) {
      if (free) draft.Apply(FrameEdit{.causes = {v1::EPOCH_CAUSE_CACHE_EXPIRED}});
      return room;
    }
    draft.Apply(FrameEdit{.rent = payoff.rent});
  }
  if (fullness < kNearlyFull || !free) return std::nullopt;
  draft.Apply(FrameEdit{.causes = {v1::EPOCH_CAUSE_CACHE_EXPIRED}});
  return room;
}

void FoldHistory(const FoldRoom& room, Meanings meanings, Draft& draft) {
  FoldResult fold = Fold(draft.session(), room, draft.input, std::move(meanings));
  if (fold.lost_newest_exchange) draft.too_small_history = room.limit;
  draft.Apply(std::move(fold.edit));
}

absl::StatusOr<Assembly> Finish(Draft& draft) {
  SettleReasoning(draft);
  RequestModelWork(draft);
  Assembly assembly = Report(draft);
  const int estimate = InputTokens(draft.Usage());

  Conversation conversation = draft.TakeConversation();
  if (draft.input.client == nullptr) MakeCallIdsPortable(conversation.messages, draft.input.model);
  const std::vector<CacheBlock> blocks = CacheBlocks(draft, conversation);
  draft.Apply(CloseFrame(draft, blocks, estimate, assembly.reply));
  ReportCalibrated(draft.calibration, assembly.reply);
  assembly.new_tokens = draft.calibration.Billed(assembly.new_tokens);
  RETURN_IF_ERROR(WriteBody(draft, blocks, assembly));
  return assembly;
}

}  // namespace contextd
