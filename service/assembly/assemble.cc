#include "service/assembly/assemble.h"

#include <algorithm>

#include "memory/message.h"
#include "retrieval/base/fingerprint.h"
#include "retrieval/base/status.h"
#include "service/assembly/audit_call.h"
#include "service/assembly/budget.h"
#include "service/assembly/call_ids.h"
#include "service/assembly/epoch.h"
#include "service/assembly/fold.h"
#include "service/assembly/live_turn.h"
#include "service/assembly/output.h"
#include "service/assembly/report.h"
#include "service/assembly/retrieved.h"
#include "service/assembly/system_slot.h"
#include "service/formats/openai_chat.h"
#include "service/formats/openai_tokens.h"

namespace contextd {
namespace {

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
        live_(RequestSequence(session)) {}

  absl::StatusOr<Assembly> Run() {
    DropDeletedMemories(memories_, session_);
    const bool rewrote_last_turn = RetireLastTurn(memories_, agent_, model_, session_);
    ASSIGN_OR_RETURN(output_,
                     PlanOutput(agent_, request_.output(), call_.params, model_, QuestionOf(request_, session_).text));
    InjectInstructions(request_, output_.instruction, session_);
    Render();
    RETURN_IF_ERROR(FixPrefix());
    RETURN_IF_ERROR(InjectGuidance());
    RETURN_IF_ERROR(InjectDocuments());
    RETURN_IF_ERROR(FitHistory());
    RETURN_IF_ERROR(InjectMemories());
    Finish(rewrote_last_turn);
    return std::move(assembly_);
  }

 private:
  void Render() { conversation_ = RenderConversation(session_, memories_, agent_, model_); }

  int Tokens(v1::Slot slot) const { return conversation_.Tokens(slot); }

  // What max_input leaves for history and retrieval.
  int Room() const {
    return allowance_.max_input() - system_.tokens - offer_.tokens - Tokens(v1::SLOT_TASK) - Tokens(v1::SLOT_GUIDANCE);
  }

  bool Noted(v1::EpochCause cause) const { return std::ranges::count(frame_.causes(), cause) > 0; }

  // The response schema, as it is billed.
  std::string Schema() const {
    const bool native = !output_.schema.is_null() && model_.facts->schema_support() == v1::SCHEMA_SUPPORT_NATIVE;
    return native ? output_.schema.Dump() : call_.params.schema;
  }

  // Settles what stays the same through an epoch: the system slot, the tools and the allowances.
  absl::Status FixPrefix() {
    if (request_.has_session_context()) session_.record.set_session_context(request_.session_context());
    system_ = BuildSystemSlot(agent_, call_.background, output_.standing, session_, model_);
    system_.tokens += model_.counter.Count(Schema());

    ASSIGN_OR_RETURN(Budget budget,
                     Budget::Create(agent_, model_, call_.params.output_limit, output_.reserve, system_.tokens));
    allowance_ = budget.allowance();
    const OfferRules rules{.allowed = request_.has_allowed_tools() ? &request_.allowed_tools() : nullptr,
                           .limit = std::min(budget.ToolLimit(), Room()),
                           .overhead = ToolsOverhead(!system_.prompt.empty(), model_)};
    ASSIGN_OR_RETURN(offer_, ChooseTools(call_, session_, rules));
    budget.Settle(offer_.tokens);
    allowance_ = budget.allowance();

    storage::Setting setting;
    setting.set_agent(Fingerprint(system_.prompt, agent_.fingerprint()));
    setting.set_model(model_.name);
    setting.set_format(request_.format());
    setting.set_budget(Fingerprint(agent_.settings().budget()));
    setting.set_session_context(Fingerprint(session_.record.session_context()));
    *setting.mutable_history() = agent_.settings().history();
    setting.set_history_allowance(allowance_.history());
    for (const auto& [name, kind] : agent_.built_in()) setting.add_built_in_tools(name);
    AdoptSetting(std::move(setting), offer_, session_);
    return absl::OkStatus();
  }

  absl::Status InjectGuidance() {
    const bool outdated = Noted(v1::EPOCH_CAUSE_AGENT_CHANGED) || Noted(v1::EPOCH_CAUSE_BUDGET_CHANGED) || Room() < 0 ||
                          Tokens(v1::SLOT_GUIDANCE) > allowance_.guidance();
    if (outdated &&
        RemoveInjections(frame_, [](const auto& old) { return old.kind() == storage::INJECTION_KIND_GUIDANCE; })) {
      Render();
    }
    if (agent_.guidance().empty()) return absl::OkStatus();
    const uint64_t stage = Fingerprint(request_.stage());
    const storage::Injection* current = FindCurrent(storage::INJECTION_KIND_GUIDANCE, frame_, live_);
    if (current != nullptr && current->fingerprint() == stage) return absl::OkStatus();
    const int room = std::min(allowance_.guidance(), Room() + Tokens(v1::SLOT_GUIDANCE) -
                                                         std::min(Tokens(v1::SLOT_HISTORY), allowance_.history()));
    ASSIGN_OR_RETURN(storage::Injection injection,
                     agent_.guidance().Choose(SubjectsOf(request_, agent_, session_), request_.stage(), room,
                                              call_.embedder, model_));
    injection.set_fingerprint(stage);
    if (current != nullptr && current->text() == injection.text()) return absl::OkStatus();
    Inject(std::move(injection), live_, session_);
    Render();
    return absl::OkStatus();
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
    storage::Injection injection = ChooseDocuments(
        request_.documents(), chunks, question,
        {options.max_passages(), options.passage_tokens(), room, rerank ? call_.reranker : nullptr}, model_);
    injection.set_fingerprint(fingerprint);
    Inject(std::move(injection), live_, session_);
    Render();
    return absl::OkStatus();
  }

  absl::Status FitHistory() {
    const int room = Room() - Tokens(v1::SLOT_RETRIEVED);
    if (room < 0) return TooLarge(Usage(), allowance_, model_);
    const int limit = std::min(allowance_.history(), room);
    if (!Overflows(conversation_, limit, agent_.settings().history())) return absl::OkStatus();
    if (!Fold(session_, {limit, system_.tokens + offer_.tokens}, agent_, model_)) {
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

  v1::Budget Usage() const {
    v1::Budget usage;
    usage.set_system(system_.tokens);
    usage.set_tools(offer_.tokens);
    usage.set_history(Tokens(v1::SLOT_HISTORY));
    usage.set_retrieved(Tokens(v1::SLOT_RETRIEVED));
    usage.set_task(Tokens(v1::SLOT_TASK));
    usage.set_guidance(Tokens(v1::SLOT_GUIDANCE));
    return usage;
  }

  void Finish(bool rewrote_last_turn) {
    v1::AssembleContextResponse& reply = assembly_.reply;
    ReportSlots(Usage(), allowance_, model_, reply);
    ReportConversation(conversation_, offer_, session_, agent_, assembly_);
    assembly_.findings = AuditCall(call_, session_, system_.prompt, offer_, allowance_);
    ReportFindings(assembly_.findings, agent_, reply);
    if (output_.soft_limit) *reply.mutable_soft_limit() = *output_.soft_limit;
    assembly_.output = output_.options;
    MakeCallIdsPortable(conversation_.entries);

    Prompt prompt{.tools = offer_.tools,
                  .output_tokens = std::min(allowance_.output(), model_.facts->max_output()),
                  .schema = output_.schema};
    const std::string schema = Schema();
    std::vector<SentBlock> blocks = {
        {static_cast<uint32_t>(schema.empty() ? offer_.fingerprint : Fingerprint(schema, offer_.fingerprint)),
         offer_.tokens}};
    bool exact = model_.facts->token_scale() == 1 && offer_.tools.empty() && schema.empty();
    for (const std::vector<Entry>* entries : {&system_.entries, &conversation_.entries}) {
      for (const Entry& entry : *entries) {
        prompt.messages.push_back(entry.message.get());
        blocks.push_back({entry.fingerprint, entry.tokens});
        exact = exact && IsCountedExactly(*entry.message);
      }
    }
    reply.set_exact_count(exact);
    if (request_.format() == v1::FORMAT_UNSPECIFIED) {
      for (const v1::Message* message : prompt.messages) *reply.add_messages() = *message;
      for (const v1::Tool* tool : prompt.tools) *reply.add_tools() = *tool;
      if (!prompt.schema.is_null()) reply.set_output_schema_json(prompt.schema.Dump());
    } else {
      reply.set_request_json(WriteChatRequest(prompt, model_, call_.params.json));
    }
    frame_.set_sent_through(session_.record.last_sequence());
    frame_.set_request(live_);
    CloseFrame(blocks, rewrote_last_turn, model_, frame_, reply);
  }

  const Call& call_;
  const v1::AssembleContextRequest& request_;
  const Agent& agent_;
  const Model& model_;
  ShownMemories memories_;
  Session& session_;
  storage::Frame& frame_;
  const int64_t live_;

  Output output_;
  SystemSlot system_;
  Offer offer_;
  v1::Budget allowance_;
  Conversation conversation_;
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
