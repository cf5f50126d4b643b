#include "service/engine/assemble_request.h"

#include "base/status.h"
#include "service/assembly/assemble.h"
#include "service/assembly/questions.h"
#include "service/assembly/slots/guidance.h"
#include "service/audit/call.h"
#include "service/engine/choose/documents.h"
#include "service/engine/choose/earlier_reads.h"
#include "service/engine/choose/guidance.h"
#include "service/engine/choose/routing.h"

namespace contextd {
namespace {

absl::StatusOr<Offer> ChooseTools(const Chooser& chooser, const Draft& draft) {
  const CallContext::Step step(chooser.call, "choose tools");
  ASSIGN_OR_RETURN(OfferBuilder builder, OfferBuilder::Create(draft));
  const Route route = builder.needs_route() ? FindRoute(chooser, draft.session(), builder) : Route{};
  return std::move(builder).Finish(route);
}

void AddGuidance(const Chooser& chooser, Draft& draft) {
  draft.Apply(DropOutdatedGuidance(draft));
  if (!NeedsGuidance(draft)) return;
  const CallContext::Step step(chooser.call, "choose guidance");
  draft.Apply(PlaceGuidance(FindGuidance(chooser, draft.session()), draft));
}

absl::Status AddDocuments(const Chooser& chooser, Retriever* retriever, Draft& draft) {
  draft.Apply(DropOversizedRetrieval(draft));
  if (!NeedsDocuments(draft)) return absl::OkStatus();
  const CallContext::Step step(chooser.call, "choose passages");
  draft.Apply(MakeWayForDocuments(draft));
  const int room = RoomForDocuments(draft);
  const Question question = QuestionOf(draft.input.request, draft.session());
  ASSIGN_OR_RETURN(const std::vector<Recalled> chunks,
                   retriever != nullptr && room > 0 ? retriever->LookUp(question) : std::vector<Recalled>());
  draft.Apply(PlaceDocuments(ChooseDocuments(chooser, chunks, question, room), draft));
  return absl::OkStatus();
}

absl::Status AddMemories(const CallContext& call, Retriever* retriever, Draft& draft) {
  if (!NeedsRecall(draft)) return absl::OkStatus();
  const CallContext::Step step(call, "recall");
  const bool searches = retriever != nullptr && RoomForMemories(draft) > 0;
  ASSIGN_OR_RETURN(const Recall recall,
                   searches ? retriever->Remember(QuestionOf(draft.input.request, draft.session()), draft) : Recall{});
  PlaceMemories(recall, draft);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Assembly> AssembleRequest(const Chooser& chooser, Retriever* retriever, ShownMemories memories,
                                         Session& session) {
  ASSIGN_OR_RETURN(Draft draft, BeginDraft(chooser.input, std::move(memories), session));
  ASSIGN_OR_RETURN(Offer offer, ChooseTools(chooser, draft));
  FixPrefix(std::move(offer), draft);
  AddGuidance(chooser, draft);
  RETURN_IF_ERROR(AddDocuments(chooser, retriever, draft));
  ASSIGN_OR_RETURN(const std::optional<FoldRoom> room, PlanFold(draft));
  if (room) {
    const CallContext::Step step(chooser.call, "fold");
    ASSIGN_OR_RETURN(Meanings meanings, retriever != nullptr ? retriever->MeaningsToFold() : Meanings());
    FoldHistory(*room, std::move(meanings), draft);
  }
  if (chooser.store != nullptr) RETURN_IF_ERROR(RestoreEarlierReads(chooser.call, *chooser.store, draft));
  // Recall comes after any fold, so that it can leave out what is still in view.
  RETURN_IF_ERROR(AddMemories(chooser.call, retriever, draft));
  const CallContext::Step step(chooser.call, "write request");
  ASSIGN_OR_RETURN(Assembly assembly, Finish(draft));

  assembly.findings = AuditCall(draft, /*has_reranker=*/chooser.reranker != nullptr);
  ReportFindings(assembly.findings, chooser.input.agent, assembly.reply);
  return assembly;
}

}  // namespace contextd
