#include "service/engine/turns.h"

#include "memory/calls/chain.h"
#include "memory/session/message.h"
#include "memory/session/revise.h"
#include "memory/session/stored/apply_turn.h"
#include "memory/session/stored/rebuild.h"
#include "memory/store/tables/sessions.h"
#include "memory/summary/plan.h"
#include "service/assembly/calibration.h"
#include "service/assembly/fold/fold_now.h"
#include "service/assembly/fold/own_summary.h"
#include "service/assembly/pack.h"
#include "service/assembly/report.h"
#include "service/engine/assemble_request.h"
#include "service/engine/checks.h"
#include "service/engine/choose/answer_cache.h"
#include "service/engine/choose/built_in_tools.h"
#include "service/engine/choose/recall.h"
#include "service/engine/ledger/book.h"
#include "service/engine/read_turn.h"
#include "service/formats/blocks.h"
#include "service/formats/usage.h"

namespace contextd {
namespace {

// A busy replica can win a session many times in a row, so a loser gives up only once both of these have passed.
constexpr int kAttempts = 32;
constexpr absl::Duration kPatience = absl::Seconds(30);
constexpr size_t kLongestGivenSummary = 64 << 10;
// The longest that GetSession makes holds its 8,000 tokens twice.
constexpr size_t kLongestHandoff = 256 << 10;
// A response may echo the tools, and hold the model's reasoning.
constexpr size_t kLongestSummaryResponse = 1 << 20;

absl::Status JoinNamespace(const std::string& given, Session& session) {
  RETURN_IF_ERROR(CheckOptionalId(given, "memory_namespace"));
  // A plan or a handoff may come before the first call that names one.
  const bool unused = session.record.last_speech() == 0 && session.frame().epoch() == 0;
  if (session.version == 0 || (unused && session.record.memory_namespace().empty()))
    session.record.set_memory_namespace(given);
  if (given.empty() || given == session.record.memory_namespace()) return absl::OkStatus();
  return Invalid("memory_namespace: the session belongs to \"", session.record.memory_namespace(),
                 "\"; start a new one for \"", given, "\"");
}

// The usage that a call reports, which corrects the session's estimates. That of a whole response counts only when the
// response is new: a whole-history caller sends it again and again.
std::optional<v1::Usage> TakeUsage(std::optional<v1::Usage> usage, const Turn& turn, const Catalog& catalog,
                                   Session& session) {
  const v1::Message* reply = nullptr;
  int replies = 0;
  for (const StoredMessage& row : session.changes.appended) {
    if (row.entry.message().role() != v1::ROLE_ASSISTANT) continue;
    reply = &row.entry.message();
    ++replies;
  }
  if (!usage && reply != nullptr) usage = turn.usage;
  // What a provider's own tools found is billed as input too.
  const storage::Frame& frame = session.frame();
  if (usage && replies <= 1 &&
      (reply == nullptr || (reply->sequence() == frame.sent_through() + 1 && !HasProviderBlocks(*reply))))
    session.Apply(Calibrate(usage->has_request_tokens() ? usage->request_tokens() : usage->input_tokens(), frame));
  if (usage && (turn.answers || reply == nullptr || reply->sequence() == frame.sent_through() + replies)) {
    KeepUsage(*usage, session);
    BookBill(turn.answers.value_or(session.record.ledger().last()), *usage, catalog, session);
  }
  if (reply != nullptr) session.Apply(FrameEdit{.drops_estimate = true});
  return usage;
}

std::optional<v1::Usage> UsageIn(const std::string& response_json) {
  const Json response = Json::Parse(response_json).value_or(Json{});
  const absl::StatusOr<v1::Usage> usage =
      ReadUsageObject(response[response["usage"].is_null() ? "usageMetadata" : "usage"]);
  return usage.ok() ? std::optional(*usage) : std::nullopt;
}

// A whole response is finished, and a task follows the reply before it.
bool EndsInPrefill(const v1::AssembleContextRequest& request, const Turn& turn, const Model& model,
                   const Params& params) {
  return !turn.messages.empty() && !turn.usage && IsBlank(request.task()) &&
         CanPrefill(turn.messages.back().entry.message(), model, params);
}

}  // namespace

double Turns::CostOf(const v1::Usage& usage, const storage::Setting& setting) const {
  return InputCost(usage, parts_.catalog.FindModel(setting.model(), v1::FORMAT_UNSPECIFIED).facts->cache());
}

absl::StatusOr<Session> Turns::Update(const CallContext& call, const SessionKey& key, Outcome outcome,
                                      absl::FunctionRef<absl::Status(Transaction&, Session&)> load,
                                      absl::FunctionRef<absl::Status(Session&)> change) {
  ASSIGN_OR_RETURN(const NamedLocks::Hold hold,
                   outcome == Outcome::kCommit ? locks_.Lock(call, key.Joined()) : NamedLocks::Hold());
  const absl::Time until = absl::Now() + kPatience;
  for (int attempt = 0; attempt < kAttempts || absl::Now() < until; ++attempt) {
    RETURN_IF_ERROR(call.Check());
    ASSIGN_OR_RETURN(Session session, parts_.store.Fetch(call, [&](Transaction& txn) -> absl::StatusOr<Session> {
      const CallContext::Step step(call, "load session");
      ASSIGN_OR_RETURN(Session opened, ShortTerm::Open(txn, key, parts_.clock()));
      RETURN_IF_ERROR(load(txn, opened));
      return opened;
    }));
    RETURN_IF_ERROR(change(session));
    if (outcome == Outcome::kPreview || session.changes.discard) return session;
    ASSIGN_OR_RETURN(const bool committed, Commit(call, session));
    if (committed) return session;
  }
  return absl::AbortedError("other writers keep changing the session; try again");
}

absl::StatusOr<bool> Turns::Commit(const CallContext& call, Session& session, const ShortTerm::Step& first) {
  const CallContext::Step step(call, "store");
  ASSIGN_OR_RETURN(const bool committed, parts_.short_term.Commit(call, session, first));
  if (!committed) return false;
  if (!session.changes.memories.empty()) parts_.worker.Wake();
  if (session.record.forgets() && !session.changes.memories.empty()) {
    // The turn is stored, and the next search makes up for a failure.
    CallContext settling(call.tenant(), call.deadline());
    parts_.long_term.Settle(settling, {session.key, session.record.memory_namespace()}).IgnoreError();
  }
  if (!session.changes.new_jobs.empty() && parts_.chat_worker != nullptr) parts_.chat_worker->Wake();
  for (const v1::Savings& savings : session.changes.booked) {
    parts_.ledger.Post(session.key.tenant, savings);
    parts_.observer.booked(call, savings);
  }
  return true;
}

absl::Status Turns::LoadHistory(const CallContext& call, Transaction& txn, Session& session) const {
  RETURN_IF_ERROR(parts_.short_term.LoadHistory(txn, session));
  if (!NeedsRebuilding(*session.history.checkpoint)) return absl::OkStatus();
  ASSIGN_OR_RETURN(storage::Checkpoint rebuilt,
                   RebuildRecord(call, txn, session, *session.history.checkpoint, parts_.catalog.counter()));
  session.Apply(SessionEdit{.frame = {.causes = {v1::EPOCH_CAUSE_FOLD}}, .checkpoint = std::move(rebuilt)});
  return absl::OkStatus();
}

class Turns::Assembler {
 public:
  // It borrows its arguments.
  Assembler(Turns& turns, CallContext& call, const v1::AssembleContextRequest& request, const Turn& turn)
      : turns_(turns), parts_(turns.parts_), call_(call), request_(request), turn_(turn) {}

  absl::Status Begin() {
    ASSIGN_OR_RETURN(carried_, parts_.agents.Carried(call_.tenant(), request_));
    return absl::OkStatus();
  }

  absl::Status Load(Transaction& txn, Session& session) {
    ASSIGN_OR_RETURN(resolved_, parts_.agents.Resolve(txn, call_.tenant(), request_.agent_id(), carried_));
    RETURN_IF_ERROR(JoinNamespace(request_.memory_namespace(), session));
    RETURN_IF_ERROR(ApplyTurn(call_, txn, turn_, parts_.catalog.counter(), session).status());
    usage = TakeUsage(std::nullopt, turn_, parts_.catalog, session);
    if (usage) cost = turns_.CostOf(*usage, session.frame().setting());
    ASSIGN_OR_RETURN(shown_, ReadShownMemories(txn, parts_.long_term, session, parts_.clock()));
    ASSIGN_OR_RETURN(FrameEdit outdated, DropOutdatedKnowledge(txn, session, AudiencesOf(call_, request_)));
    session.Apply(std::move(outdated));
    RETURN_IF_ERROR(turns_.LoadHistory(call_, txn, session));
    return parts_.keeps_calls && !request_.preview() ? ShortTerm::LoadLastCall(txn, session) : absl::OkStatus();
  }

  // Once the session is loaded.
  AssemblyInput InputFor(const Model& model, const Params& params) const {
    return {request_, *resolved_.agent, resolved_.background(), model, params, parts_.models.chat != nullptr};
  }

  absl::StatusOr<Assembly> Assemble(const AssemblyInput& input, bool consults_answers, Session& session) {
    const Models& models = parts_.models;
    const Chooser chooser{
        call_, input, parts_.texts, models.embedder.get(), models.reranker.get(), models.chat.get(), &parts_.store};
    Retriever retriever(chooser, session, parts_.long_term, parts_.clock());
    RETURN_IF_ERROR(
        AnswerBuiltInCalls(chooser, {parts_.store, parts_.long_term, parts_.catalog.counter()}, session, shown_));
    ASSIGN_OR_RETURN(Assembly assembly, AssembleRequest(chooser, &retriever, shown_, session));
    if (consults_answers)
      RETURN_IF_ERROR(ConsultAnswerCache(chooser, parts_.store, parts_.catalog.counter(), session, assembly));
    // The reply may be worse than it would have been.
    if (call_.missed_index) session.Apply(FrameEdit{.drops_cacheable = true});
    ReportModelServers(call_, session, assembly.reply);
    call_.Note("gen_ai.request.model", request_.model());
    call_.Note("gen_ai.conversation.id", session.key.session);
    if (!session.record.agent_id().empty()) call_.Note("gen_ai.agent.id", session.record.agent_id());
    call_.Note("contextd.input_tokens", assembly.reply.input_tokens());
    return assembly;
  }

  // Of a whole response in the turn.
  std::optional<v1::Usage> usage;
  double cost = 0;

 private:
  Turns& turns_;
  const Parts& parts_;
  CallContext& call_;
  const v1::AssembleContextRequest& request_;
  const Turn& turn_;
  std::shared_ptr<const Agent> carried_;
  Agents::Resolved resolved_;
  ShownMemories shown_;
};

absl::StatusOr<v1::AssembleContextResponse> Turns::Assemble(CallContext& call,
                                                            const v1::AssembleContextRequest& request) {
  ASSIGN_OR_RETURN(const SessionKey key, SessionKeyOf(call.tenant(), request));
  RETURN_IF_ERROR(CheckAssembleRequest(request));
  ASSIGN_OR_RETURN(Turn turn, ReadTurn(request.turn(), parts_.clock()));
  const Model model = parts_.catalog.FindModel(request.model(), request.format());
  ASSIGN_OR_RETURN(Params params, ReadParams(request.params_json(), model));
  if (model.takes_cache_control()) params.cache_seconds = std::max(params.cache_seconds, turn.cache_seconds);
  if (EndsInPrefill(request, turn, model, params)) {
    turn.messages.back().entry.mutable_message()->set_unfinished(true);
    params.continues_last = true;
  }
  const bool keeps_call = parts_.keeps_calls && !request.preview();
  Assembler assembler(*this, call, request, turn);
  RETURN_IF_ERROR(assembler.Begin());

  Assembly assembly;
  std::optional<std::string> retried_answer;
  const auto assemble = [&](Session& session) -> absl::Status {
    session.record.set_agent_id(request.agent_id());
    const AssemblyInput input = assembler.InputFor(model, params);
    retried_answer = TakeBackCachedReply(call, input, session);
    ASSIGN_OR_RETURN(assembly, assembler.Assemble(input, /*consults_answers=*/!retried_answer, session));
    if (!retried_answer) {
      const Dispatch dispatch{.sent = assembly.reply.has_cached_answer() ? v1::SENT_CACHED_ANSWER : v1::SENT_ASSEMBLED,
                              .body = assembly.body ? &*assembly.body : nullptr,
                              .rehearsal = request.has_rehearsal() ? &request.rehearsal() : nullptr};
      if (request.preview()) return absl::OkStatus();
      const Booked booked = BookCall(dispatch, parts_.catalog, assembly, session);
      if (!keeps_call) return absl::OkStatus();
      const KeptCall* last = session.history.last_call.get();
      if (booked == Booked::kNew || last == nullptr || last->info.last_sequence() != session.frame().sent_through())
        return KeepCall(dispatch, parts_.catalog, assembly, session);
      assembly.reply.set_call(last->info.call());
      return absl::OkStatus();
    }
    if (keeps_call) assembly.reply.set_call(session.record.last_call());
    assembly.reply.mutable_cached_answer()->set_text(*retried_answer);
    assembly.reply.set_last_sequence(session.record.last_sequence() + 1);
    session.changes.discard = true;
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(Session session, Update(call, key, request.preview() ? Outcome::kPreview : Outcome::kCommit,
                                           std::bind_front(&Assembler::Load, &assembler), assemble));
  if (!request.preview() && !retried_answer) {
    parts_.short_term.Cache(std::move(session));
    parts_.observer.assembled(call, request.agent_id(), assembly);
    if (assembler.usage) parts_.observer.billed(call, request.agent_id(), *assembler.usage, assembler.cost);
  }
  return ReplyOf(std::move(assembly));
}

absl::StatusOr<Turns::Prepared> Turns::Prepare(CallContext& call, const Proxied& proxied) {
  ASSIGN_OR_RETURN(const SessionKey key, SessionKeyOf(call.tenant(), proxied.request));
  Assembler assembler(*this, call, proxied.request, proxied.turn);
  RETURN_IF_ERROR(assembler.Begin());
  const auto load = [&](Transaction& txn, Session& session) -> absl::Status {
    RETURN_IF_ERROR(assembler.Load(txn, session));
    // A fold for a request that contextd wrote may have taken what a client's own must keep.
    const storage::Window& window = session.history.checkpoint->window();
    if (window.folded_through() > 0 && !window.in_place()) RETURN_IF_ERROR(parts_.short_term.Unfold(txn, session));
    Revise(proxied.turn.revisions, parts_.catalog.counter(), session);
    return absl::OkStatus();
  };
  Prepared prepared;
  const auto assemble = [&](Session& session) -> absl::Status {
    session.record.set_agent_id(proxied.agent_id);
    AssemblyInput input = assembler.InputFor(proxied.model, proxied.params);
    input.client = &proxied.client;
    input.amends = !proxied.agent_id.empty();
    ASSIGN_OR_RETURN(prepared.assembly, assembler.Assemble(input, /*consults_answers=*/false, session));
    if (parts_.keeps_calls) prepared.assembly.reply.set_call(session.record.last_call() + 1);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(prepared.session, Update(call, key, Outcome::kPreview, load, assemble));
  return prepared;
}

absl::StatusOr<storage::Entry> Turns::Keep(const CallContext& call, Prepared& prepared, const Dispatch& dispatch,
                                           const ShortTerm::Step& first) {
  Session& session = prepared.session;
  session.record.set_awaits_reply(true);
  BookCall(dispatch, parts_.catalog, prepared.assembly, session);
  if (parts_.keeps_calls) RETURN_IF_ERROR(KeepCall(dispatch, parts_.catalog, prepared.assembly, session));
  ASSIGN_OR_RETURN(const NamedLocks::Hold hold, locks_.Lock(call, session.key.Joined()));
  ASSIGN_OR_RETURN(const bool committed, Commit(call, session, first));
  if (!committed) return absl::AbortedError("the session changed");
  parts_.observer.assembled(call, session.record.agent_id(), prepared.assembly);
  storage::Entry entry = session.record.ledger().last();
  parts_.short_term.Cache(std::move(session));
  return entry;
}

absl::Status Turns::Settle(const CallContext& call, const SessionKey& key, const storage::Entry& entry,
                           const std::optional<v1::Usage>& usage) {
  const auto load = [&](Transaction& txn, Session& /*session*/) { return ReadExistingSession(txn, key).status(); };
  const auto settle = [&](Session& session) {
    if (session.record.last_sequence() == entry.last_sequence()) session.record.clear_awaits_reply();
    if (usage) BookBill(entry, *usage, parts_.catalog, session);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(Update(call, key, Outcome::kCommit, load, settle).status());
  const v1::CacheRules& prices = parts_.catalog.FindModel(entry.model(), v1::FORMAT_UNSPECIFIED).facts->cache();
  if (usage) parts_.observer.billed(call, entry.agent_id(), *usage, InputCost(*usage, prices));
  return absl::OkStatus();
}

absl::StatusOr<v1::AppendTurnResponse> Turns::Append(CallContext& call, const v1::AppendTurnRequest& request) {
  ASSIGN_OR_RETURN(const Turn turn, ReadTurn(request.turn(), parts_.clock()));
  return AppendTurn(call, request, turn);
}

absl::StatusOr<v1::AppendTurnResponse> Turns::AppendTurn(CallContext& call, const v1::AppendTurnRequest& request,
                                                         const Turn& turn) {
  ASSIGN_OR_RETURN(const SessionKey key, SessionKeyOf(call.tenant(), request));
  ASSIGN_OR_RETURN(const std::optional<v1::Usage> reported, ReadUsage(request));
  const bool appends = !turn.messages.empty() || turn.rewind_to;
  if (!appends && !request.has_outcome()) return Invalid(turn.field, ": there are no messages to append");
  if (!v1::TaskResult_IsValid(request.outcome().result()))
    return Invalid("outcome.result: ", request.outcome().result(), " is not a result");

  v1::AppendTurnResponse reply;
  const auto load = [&](Transaction& txn, Session& session) -> absl::Status {
    if (!appends) RETURN_IF_ERROR(ReadExistingSession(txn, key).status());
    RETURN_IF_ERROR(JoinNamespace(request.memory_namespace(), session));
    ASSIGN_OR_RETURN(const bool applied, ApplyTurn(call, txn, turn, parts_.catalog.counter(), session));
    ASSIGN_OR_RETURN(const std::vector<v1::ToolCall> pending, PendingCalls(txn, session));
    reply.Clear();
    reply.set_already_stored(!applied);
    if (const std::optional<v1::Usage> usage =
            applied ? TakeUsage(reported, turn, parts_.catalog, session) : std::nullopt) {
      *reply.mutable_usage() = *usage;
      reply.set_input_cost(CostOf(*usage, session.frame().setting()));
    }
    if (const v1::TaskResult result = request.outcome().result(); applied && result != v1::TASK_RESULT_UNSPECIFIED) {
      v1::CallTotals& totals = *session.record.mutable_totals();
      totals.set_outcomes(totals.outcomes() + 1);
      totals.set_completed(totals.completed() + (result == v1::TASK_RESULT_COMPLETED ? 1 : 0));
    }
    reply.set_last_sequence(session.record.last_sequence());
    reply.mutable_pending_calls()->Assign(pending.begin(), pending.end());
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const Session session,
                   Update(call, key, Outcome::kCommit, load, [](Session&) { return absl::OkStatus(); }));
  if (reply.already_stored()) return reply;
  if (reply.has_usage()) parts_.observer.billed(call, session.record.agent_id(), reply.usage(), reply.input_cost());
  if (request.has_outcome()) parts_.observer.concluded(call, session.record.agent_id(), request.outcome());
  return reply;
}

absl::StatusOr<v1::PackTasksResponse> Turns::Pack(CallContext& call, const v1::PackTasksRequest& request) {
  RETURN_IF_ERROR(CheckTarget(request.model(), request.format()));
  for (int i = 0; i < request.tasks_size(); ++i)
    RETURN_IF_ERROR(CheckOptionalId(request.tasks(i).id(), absl::StrCat("tasks[", i, "].id")));
  const Model model = parts_.catalog.FindModel(request.model(), request.format());
  ASSIGN_OR_RETURN(const Params params, ReadParams(request.params_json(), model));
  ASSIGN_OR_RETURN(const Agents::Resolved resolved, parts_.agents.Resolve(call, request));
  ASSIGN_OR_RETURN(v1::PackTasksResponse reply,
                   PackTasks(request, *resolved.agent, resolved.background(), params, model));
  parts_.observer.packed(call, request.agent_id(), reply);
  return reply;
}

absl::StatusOr<v1::FoldSessionResponse> Turns::Fold(CallContext& call, const v1::FoldSessionRequest& request) {
  ASSIGN_OR_RETURN(const SessionKey key, SessionKeyOf(call.tenant(), request));
  if (request.keep_turns() < 0) return Invalid("keep_turns: must not be negative");
  if (request.summary().ByteSizeLong() > kLongestGivenSummary) return Invalid("summary: is longer than 64 KB");
  if (request.handoff().ByteSizeLong() > kLongestHandoff) return Invalid("handoff: is longer than 256 KB");
  RETURN_IF_ERROR(CheckPlan(request.plan()));
  ASSIGN_OR_RETURN(const v1::Profile defaults, parts_.catalog.FindProfile("default"));

  const auto load = [&](Transaction& txn, Session& session) -> absl::Status {
    if (!request.has_plan() && !request.has_handoff()) RETURN_IF_ERROR(ReadExistingSession(txn, key).status());
    RETURN_IF_ERROR(JoinNamespace(request.memory_namespace(), session));
    return LoadHistory(call, txn, session);
  };
  v1::FoldSessionResponse reply;
  const auto fold = [&](Session& session) -> absl::Status {
    const storage::Setting setting = session.frame().setting();
    const bool assembled = session.frame().epoch() > 0;
    const int slot = assembled ? setting.history_allowance() : defaults.budget().history();
    const Model model = parts_.catalog.FindModel(setting.model(), static_cast<v1::Format>(setting.format()));
    FoldSetting by{slot, assembled ? setting.history() : defaults.history(), model};
    ASSIGN_OR_RETURN(by.meanings, parts_.long_term.MeaningsOf(call, session));
    ASSIGN_OR_RETURN(reply, FoldNow(session, request, by));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(Update(call, key, Outcome::kCommit, load, fold).status());
  return reply;
}

absl::StatusOr<v1::PutSummaryResponse> Turns::PutSummary(CallContext& call, const v1::PutSummaryRequest& request) {
  ASSIGN_OR_RETURN(const SessionKey key, SessionKeyOf(call.tenant(), request));
  RETURN_IF_ERROR(CheckId(request.id(), "id"));
  if (request.reply_case() == v1::PutSummaryRequest::REPLY_NOT_SET) return Invalid("set response_json or text");
  RETURN_IF_ERROR(CheckSize(request.response_json().size(), kLongestSummaryResponse, "response_json"));
  RETURN_IF_ERROR(CheckSize(request.text().size(), kLongestGivenSummary, "text"));
  const auto load = [&](Transaction& txn, Session& session) -> absl::Status {
    RETURN_IF_ERROR(ReadExistingSession(txn, key).status());
    return LoadHistory(call, txn, session);
  };
  v1::PutSummaryResponse reply;
  const auto take = [&](Session& session) {
    absl::StatusOr<FrameEdit> edit = TakeOwnSummary(request, session);
    reply.set_accepted(edit.ok());
    reply.set_reason(std::string(edit.status().message()));
    // A summary that is turned down has been paid for all the same.
    const storage::OwnSummary& asked = session.frame().own_summary();
    const bool made = asked.id() == request.id() && !asked.has_summary();
    session.changes.discard = !made && !edit.ok();
    if (made)
      BookSummary(UsageIn(request.response_json()), parts_.catalog.counter().Count(request.text()), parts_.catalog,
                  session);
    if (edit.ok()) session.Apply(*std::move(edit));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(Update(call, key, Outcome::kCommit, load, take).status());
  return reply;
}

}  // namespace contextd
