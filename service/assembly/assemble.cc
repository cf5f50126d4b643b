#include "service/assembly/assemble.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "base/status.h"
#include "memory/session/message.h"
#include "memory/summary/jobs.h"
#include "service/assembly/binding.h"
#include "service/assembly/budget.h"
#include "service/assembly/draft.h"
#include "service/assembly/fold/fold.h"
#include "service/assembly/prompt_cache.h"
#include "service/assembly/render/call_ids.h"
#include "service/assembly/report.h"
#include "service/assembly/slots/live_turn.h"
#include "service/assembly/slots/retrieved.h"
#include "service/audit/call.h"
#include "service/formats/tokens.h"

namespace contextd {
namespace {

// When the provider's cache has expired anyway, a fold is taken from this much of the history slot on.
constexpr double kNearlyFull = 0.75;

class Assembler {
 public:
  Assembler(const Call& call, ShownMemories memories, Session& session)
      : call_(call),
        request_(call.request),
        agent_(call.agent),
        model_(call.model),
        memories_(std::move(memories)),
        session_(session),
        frame_(*session.record.mutable_frame()),
        live_(LiveSequence(session)),
        calibration_(frame_, model_),
        expired_(HasCacheExpired(session, call.params, model_)) {}

  absl::StatusOr<Assembly> Run() {
    DropDeletedMemories(memories_, session_);
    const bool rewrote_last_turn = RetireLastTurn(memories_, agent_, model_, session_);
    ASSIGN_OR_RETURN(out_.output,
                     PlanOutput(agent_, request_.output(), call_.params, model_, LiveText(request_, session_)));
    InjectInstructions(request_, out_.output.instruction, session_);
    Render();
    RETURN_IF_ERROR(FixPrefix());
    InjectGuidance();
    RETURN_IF_ERROR(InjectDocuments());
    Bind();
    RETURN_IF_ERROR(FitHistory());
    RETURN_IF_ERROR(InjectMemories());
    Bind();
    RequestChatWork();
    RETURN_IF_ERROR(Finish(rewrote_last_turn));
    return std::move(assembly_);
  }

 private:
  void Render() { out_.conversation = RenderConversation(session_, memories_, agent_, model_); }

  int Tokens(v1::Slot slot) const { return out_.conversation.Tokens(slot); }

  // What max_input leaves for history and retrieval.
  int Room() const {
    return allowance_.max_input() - out_.system.tokens - out_.offer.tokens - Tokens(v1::SLOT_TASK) -
           Tokens(v1::SLOT_GUIDANCE);
  }

  bool Noted(v1::EpochCause cause) const { return std::ranges::count(frame_.causes(), cause) > 0; }

  void Bind() {
    while (BindReasoning(out_.Blocks(call_), out_.conversation.withheld, model_, frame_)) Render();
  }

  // Settles what stays the same through an epoch: the system slot, the tools and the allowances.
  absl::Status FixPrefix() {
    if (request_.has_session_context()) session_.record.set_session_context(request_.session_context());
    out_.system = BuildSystemSlot(agent_, call_.background, out_.output.standing, session_, model_);
    out_.system.tokens += OptionTokens(call_.params, out_.Schema(call_), model_);

    ASSIGN_OR_RETURN(Budget budget, Budget::Create(agent_, model_, call_.params, out_.output.reserve,
                                                   out_.system.tokens, calibration_));
    allowance_ = budget.allowance();
    const OfferRules rules{.allowed = request_.has_allowed_tools() ? &request_.allowed_tools() : nullptr,
                           .limit = std::min(budget.ToolLimit(), Room()),
                           .overhead = ToolsOverhead(!out_.system.prompt.empty(), model_)};
    ASSIGN_OR_RETURN(out_.offer, ChooseTools(call_, session_, rules));
    budget.Settle(out_.offer.tokens);
    allowance_ = budget.allowance();

    storage::Setting setting;
    setting.set_agent(Fingerprint(out_.system.prompt, agent_.fingerprint()));
    setting.set_model(model_.name);
    setting.set_format(request_.format());
    setting.set_budget(Fingerprint(agent_.settings().budget()));
    setting.set_session_context(Fingerprint(session_.record.session_context()));
    *setting.mutable_history() = agent_.settings().history();
    setting.set_history_allowance(allowance_.history());
    for (const auto& [name, kind] : agent_.built_in()) setting.add_built_in_tools(name);
    const v1::ChatServerUse& use = agent_.definition().chat_server();
    setting.set_drafts_summaries(call_.chat != nullptr && (use.summaries() || !use.has_summaries()));
    AdoptSetting(std::move(setting), out_.offer, session_);
    return absl::OkStatus();
  }

  void InjectGuidance() {
    const bool outdated = Noted(v1::EPOCH_CAUSE_AGENT_CHANGED) || Noted(v1::EPOCH_CAUSE_BUDGET_CHANGED) || Room() < 0 ||
                          Tokens(v1::SLOT_GUIDANCE) > allowance_.guidance();
    if (outdated &&
        RemoveInjections(frame_, [](const auto& old) { return old.kind() == storage::INJECTION_KIND_GUIDANCE; })) {
      Render();
    }
    if (agent_.guidance().empty()) return;
    const uint64_t stage = Fingerprint(request_.stage());
    const storage::Injection* current = FindCurrent(storage::INJECTION_KIND_GUIDANCE, frame_, live_);
    if (current != nullptr && current->fingerprint() == stage) return;
    const int room = std::min(allowance_.guidance(), Room() + Tokens(v1::SLOT_GUIDANCE) -
                                                         std::min(Tokens(v1::SLOT_HISTORY), allowance_.history()));
    storage::Injection injection = agent_.guidance().Choose(SubjectsOf(request_, agent_, session_), request_.stage(),
                                                            room, call_.embedder, model_);
    injection.set_fingerprint(stage);
    if (current != nullptr && current->text() == injection.text()) return;
    Inject(std::move(injection), live_, session_);
    Render();
  }

  absl::Status InjectDocuments() {
    // What was retrieved for this turn under a larger budget is chosen again.
    if (const int held = Tokens(v1::SLOT_RETRIEVED);
        held > 0 && (held > Room() || (Noted(v1::EPOCH_CAUSE_BUDGET_CHANGED) && held > allowance_.retrieved()))) {
      RemoveInjections(frame_, [&](const auto& old) { return old.request() == live_ && IsRetrieved(old.kind()); });
      frame_.clear_request();
      Render();
    }
    const v1::RetrievalOptions& options = agent_.settings().retrieval();
    if (request_.documents().empty() && options.collections().empty()) return absl::OkStatus();
    uint64_t fingerprint = 0;
    for (const v1::Document& document : request_.documents()) fingerprint = Fingerprint(document, fingerprint);
    // The turn's newest, even if a search of memory has come since.
    const storage::Injection* current = nullptr;
    for (const storage::Injection& old : frame_.injections()) {
      if (old.kind() == storage::INJECTION_KIND_DOCUMENTS && old.request() == live_) current = &old;
    }
    if (current != nullptr && (request_.documents().empty() || current->fingerprint() == fingerprint))
      return absl::OkStatus();

    // Memory that was recalled at this same point shares the slot, so it is recalled again after the documents.
    if (RemoveInjections(frame_, [&](const auto& old) {
          return old.kind() == storage::INJECTION_KIND_MEMORY && old.made_at() == session_.record.last_sequence();
        })) {
      frame_.clear_request();
    }
    const int room =
        std::min(allowance_.retrieved(), Room() - std::min(Tokens(v1::SLOT_HISTORY), allowance_.history()));
    const Question question = QuestionOf(request_, session_);
    ASSIGN_OR_RETURN(const std::vector<Recalled> chunks,
                     room > 0 ? call_.knowledge(question) : std::vector<Recalled>());
    const bool rerank = !options.has_rerank() || options.rerank();
    storage::Injection injection =
        ChooseDocuments(request_.documents(), chunks, question,
                        {options.max_passages(), options.passage_tokens(), room, rerank ? call_.reranker : nullptr,
                         agent_.definition().chat_server().pick_sentences() ? call_.chat : nullptr},
                        model_);
    injection.set_fingerprint(fingerprint);
    Inject(std::move(injection), live_, session_);
    Render();
    return absl::OkStatus();
  }

  absl::Status FitHistory() {
    const int room = Room() - Tokens(v1::SLOT_RETRIEVED);
    if (room < 0) return TooLarge(calibration_.Billed(out_.Usage()), calibration_.Billed(allowance_), model_);
    const int limit = std::min(allowance_.history(), room);
    if (const double fullness = Fullness(out_.conversation, limit, agent_.settings().history()); fullness <= 1) {
      // Inside a turn, a fold would still cost a model that binds its reasoning all of that.
      const bool free = expired_ && (frame_.request() != live_ || !model_.facts->binds_reasoning()) &&
                        out_.system.tokens + out_.offer.tokens + limit >= model_.facts->min_cached_tokens();
      if (!free || fullness < kNearlyFull) return absl::OkStatus();
      session_.AddCause(v1::EPOCH_CAUSE_CACHE_EXPIRED);
    }
    if (!Fold(session_, {limit, out_.system.tokens + out_.offer.tokens}, agent_, model_)) {
      Warn(v1::WARNING_CODE_HISTORY_TOO_SMALL,
           absl::StrCat("the history slot (", Grouped(limit), " tokens) cannot hold the newest tool exchange, so the ",
                        "model does not see it; raise budget.history or budget.max_input"),
           assembly_.reply);
    }
    Render();
    return absl::OkStatus();
  }

  absl::Status InjectMemories() {
    if (frame_.request() == live_ && frame_.gate() != v1::GATE_DECISION_UNSPECIFIED) return absl::OkStatus();
    assembly_.gated = true;
    frame_.set_gate(v1::GATE_DECISION_CLOSED_DISABLED);
    frame_.clear_missing_profile_fields();
    const int room = std::min(allowance_.retrieved(), Room() - Tokens(v1::SLOT_HISTORY)) - Tokens(v1::SLOT_RETRIEVED);
    // Memory injected later than the turn's documents would turn them into history.
    const storage::Injection* documents = FindCurrent(storage::INJECTION_KIND_DOCUMENTS, frame_, live_);
    if (room <= 0 || (documents != nullptr && documents->made_at() != session_.record.last_sequence()))
      return absl::OkStatus();
    ASSIGN_OR_RETURN(const Recall recall, call_.recall(QuestionOf(request_, session_)));
    frame_.set_gate(recall.gate);
    for (const std::string& field : recall.missing_profile_fields) frame_.add_missing_profile_fields(field);
    storage::Injection injection;
    injection.set_kind(storage::INJECTION_KIND_MEMORY);
    for (const MemoryPtr& memory : ChooseMemories(recall.memories, agent_.settings().retrieval(), room, model_)) {
      injection.add_memories(memory->id());
      memories_[memory->id()] = memory;
    }
    if (injection.memories().empty()) return absl::OkStatus();
    Inject(std::move(injection), live_, session_);
    Render();
    return absl::OkStatus();
  }

  void RequestChatWork() {
    const double fullness = Fullness(out_.conversation, allowance_.history(), agent_.settings().history());
    RequestSummaries(fullness, session_);
    if (call_.chat != nullptr && agent_.definition().chat_server().extract_facts()) RequestFacts(session_);
  }

  absl::Status Finish(bool rewrote_last_turn) {
    v1::AssembleContextResponse& reply = assembly_.reply;
    ReportSlots(calibration_.Billed(out_.Usage()), calibration_.Billed(allowance_), model_, reply);
    ReportConversation(out_.conversation, out_.system.tokens, out_.offer, session_, agent_, assembly_);
    assembly_.findings = AuditCall(call_, session_, out_.system.prompt, out_.offer, allowance_);
    ReportFindings(assembly_.findings, agent_, reply);
    if (out_.output.soft_limit) *reply.mutable_soft_limit() = *out_.output.soft_limit;
    assembly_.output = out_.output.options;
    MakeCallIdsPortable(out_.conversation.messages, model_);

    const int estimate = allowance_.max_input() - Room() + Tokens(v1::SLOT_HISTORY) + Tokens(v1::SLOT_RETRIEVED);
    frame_.set_estimate(model_.estimated ? estimate : 0);
    frame_.set_sent_through(session_.record.last_sequence());
    frame_.set_request(live_);
    const std::vector<CacheBlock> blocks = out_.Blocks(call_);
    CloseFrame(blocks, rewrote_last_turn, model_, frame_, reply);
    if (expired_) reply.clear_expected_cached_tokens();
    ReportCalibrated(calibration_, reply);
    return out_.Write(call_, blocks, frame_, reply);
  }

  const Call& call_;
  const v1::AssembleContextRequest& request_;
  const Agent& agent_;
  const Model& model_;
  ShownMemories memories_;
  Session& session_;
  storage::Frame& frame_;
  const int64_t live_;
  const Calibration calibration_;
  const bool expired_;

  Request out_;
  v1::Budget allowance_;
  Assembly assembly_;
};

}  // namespace

absl::StatusOr<Assembly> Assemble(const Call& call, ShownMemories memories, Session& session) {
  if (session.record.last_sequence() == 0 && IsBlank(call.request.task())) {
    return absl::FailedPreconditionError("the session has no messages; send the user's message in turn, or a task");
  }
  return Assembler(call, std::move(memories), session).Run();
}

}  // namespace contextd
