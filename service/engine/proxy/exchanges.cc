#include "service/engine/proxy/exchanges.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "base/status.h"
#include "memory/session/message.h"
#include "memory/session/stored/forks.h"
#include "memory/store/tables/secrets.h"
#include "memory/store/tables/sessions.h"
#include "memory/store/tables/users.h"
#include "service/assembly/calibration.h"
#include "service/engine/checks.h"
#include "service/engine/ledger/book.h"
#include "service/engine/proxy/client_body.h"
#include "service/engine/proxy/last_check.h"
#include "service/engine/read_turn.h"
#include "service/formats/edit/edit.h"
#include "service/formats/reasoning.h"
#include "service/formats/tokens.h"
#include "service/formats/tools.h"

namespace contextd {
namespace {

constexpr int kAttempts = 32;
// After so many in a row, a session's edits stop.
constexpr int kMostRefusals = 3;
// A client is told its own size from half of the window on. It may take a larger window for one of this size.
constexpr int kLargestKnownWindow = 200'000;

// The log's figures are of the whole conversation, as it was first said. A client that has trimmed or changed it, or
// had it compacted, sends something else, and the provider has cached that only up to its first change.
void CountOwnRequest(const ClientBody& body, const Branch& branch, Turns::Prepared& prepared) {
  const absl::Span<const StoredMessage> in_force = body.messages_in_force();
  const std::vector<int64_t>& sequences = body.request.sequences;
  const Session& session = prepared.session;
  if (sequences.front() == 1 && in_force.size() == body.messages().size() && !session.record.has_revisions()) return;
  const storage::Session& before = branch.row.record;
  int64_t changed = std::min(before.frame().sent_through(), static_cast<int64_t>(branch.overlap.in_log)) + 1;
  // An original was cached when it was first sent. A branch that was set aside finds its old revisions again.
  const std::vector<Revision>& revisions = branch.overlap.revisions;
  const auto revised = std::ranges::find_if(revisions, [](const Revision& each) { return !each.restored; });
  if (revised != revisions.end() && (before.has_revisions() || !before.has_parent()))
    changed = std::min(changed, revised->sequence);
  if (sequences.front() != std::max<int64_t>(before.ledger().last().first_sequence(), 1)) changed = 0;
  int64_t tokens = 0;
  int64_t fresh = 0;
  size_t at = sequences.size() - in_force.size();
  for (const StoredMessage& row : in_force) {
    const int size = MessageTokens(row.entry.message(), body.model);
    tokens += size;
    fresh += sequences[at++] >= changed ? size : 0;
  }
  const Calibration calibration(session.frame(), body.model);
  Assembly& assembly = prepared.assembly;
  assembly.reply.set_full_history_tokens(assembly.prefix_tokens + calibration.Billed(tokens));
  assembly.new_tokens = calibration.Billed(fresh);
}

// The client's request is taken to fit, so the window counts only once it is known not to, or hidden rounds have added
// to it. `proxied` refers to `body`.
absl::StatusOr<Turns::Prepared> PrepareToFit(CallContext& call, Turns& turns, const Turns::Proxied& proxied,
                                             const ClientCall& given, ClientBody& body) {
  ASSIGN_OR_RETURN(Turns::Prepared prepared, turns.Prepare(call, proxied));
  if (prepared.assembly.reply.input_tokens() <= body.model.InputRoom(body.params.output_limit) ||
      body.model.keeps_to_window || !IsWindowKnown(body, given) ||
      (!body.request.lacks_rounds && FitOf(body, given) == Fit::kFits))
    return prepared;
  body.model.keeps_to_window = true;
  return turns.Prepare(call, proxied);
}

// A session leaves its group when the holdout ends, since its later calls would blur the comparison.
void Enrol(const ClientCall& given, bool is_new, Session& session) {
  constexpr uint64_t kDraws = 1'000'000;
  storage::Session& record = session.record;
  if (given.run != record.run()) {
    record.set_run(given.run);
    *record.mutable_totals_before_run() = record.totals();
  }
  if (given.holdout == 0 || given.shadow) return record.clear_group();
  // A retry draws the same.
  const uint64_t draw = Fingerprint(absl::StrCat(session.key.Prefix(), StemOf(session.key.session))) % kDraws;
  if (is_new)
    record.set_group(static_cast<double>(draw) < given.holdout * kDraws ? v1::HOLDOUT_GROUP_HELD_OUT
                                                                        : v1::HOLDOUT_GROUP_EDITED);
}

// Decides which body goes out, unless the provider refuses it.
void Choose(const ClientCall& given, const ClientBody& body, const Turns::Prepared& prepared, Exchange& exchange) {
  const Assembly& assembly = prepared.assembly;
  const storage::Session& record = prepared.session.record;
  const int64_t own = assembly.reply.full_history_tokens();
  const bool named = !given.agent_id.empty();
  const bool must_edit = body.model.keeps_to_window && FitOf(body, given) == Fit::kTooLarge;
  // The provider compacts by the size that it sees. A client that trims has chosen its size.
  const bool leaves = (body.managed_from > 0 && own >= body.managed_from) ||
                      (!named && (body.request.sequences.front() > 1 || record.has_revisions()) &&
                       assembly.reply.summary_tokens() > 0 && assembly.reply.input_tokens() >= own);
  const bool shadow = given.shadow || (given.holdout > 0 && record.group() == v1::HOLDOUT_GROUP_HELD_OUT);
  exchange.sent = shadow ? v1::SENT_SHADOW : v1::SENT_UNCHANGED;
  if (shadow || !assembly.body || (leaves && !must_edit)) return;

  const absl::StatusOr<Json> edited = Json::Parse(assembly.body->text);
  const Licence licence{named, named || must_edit || record.has_redactions(), assembly.recalled_bytes};
  const absl::Status checked =
      edited.ok() ? CheckEdits(body.request.json, *edited, licence) : absl::InternalError("it is not JSON");
  exchange.fault = std::string(checked.message());
  exchange.sent = v1::SENT_ASSEMBLED;
  if (!named && !must_edit && assembly.recalled_bytes == 0 && !record.has_redactions() &&
      IsLosing(record.ledger(), own))
    exchange.sent = v1::SENT_FALLBACK_LOSING;
  if (record.frame().refusals().in_a_row() >= kMostRefusals && !must_edit) exchange.sent = v1::SENT_FALLBACK_STOPPED;
  if (!checked.ok()) exchange.sent = v1::SENT_FALLBACK_CHECK;
  if (2 * own > std::min(body.model.facts->window(), kLargestKnownWindow))
    exchange.unsent_tokens = static_cast<int>(
        std::clamp<int64_t>(own - assembly.reply.input_tokens(), 0, std::numeric_limits<int>::max() / 2));
}

// The frame describes the edited body. This corrects it where the provider saw another.
FrameEdit NoteWhatWasSent(const Exchange& exchange, bool as_assembled, const Session& session) {
  const storage::Frame& frame = session.frame();
  const bool edited = exchange.sent == v1::SENT_ASSEMBLED;
  storage::Refusals refusals = frame.refusals();
  if (edited || exchange.sent == v1::SENT_FALLBACK_REFUSED) refusals.set_in_a_row(edited ? 0 : refusals.in_a_row() + 1);
  FrameEdit::Reasoning reasoning{frame.prefix(), frame.reasoning_from(), frame.imported_under()};
  if (!as_assembled) reasoning.prefix = edited ? RandomStamp() : 0;
  if (std::cmp_greater(exchange.unsigned_items, refusals.unsigned_items())) {
    refusals.set_unsigned_items(static_cast<int>(exchange.unsigned_items));
    reasoning.from = session.record.last_sequence() + 1;
  }
  return {.reasoning = reasoning, .refusals = refusals, .drops_estimate = !as_assembled};
}

}  // namespace

struct Exchange::Pending {
  Turns::Prepared prepared;
  Branch branch;
  // Of the client's own body.
  std::vector<PieceBounds> pieces;
  // All but what went out.
  Dispatch dispatch;
};

absl::StatusOr<v1::AssembleContextRequest> Exchanges::RequestFor(CallContext& call, const ClientCall& given,
                                                                 ClientBody& body) {
  RETURN_IF_ERROR(CheckId(given.user, "the user"));
  RETURN_IF_ERROR(CheckOptionalId(given.session, "x-contextd-session"));
  RETURN_IF_ERROR(CheckOptionalId(given.scope, "x-contextd-scope"));
  RETURN_IF_ERROR(CheckOptionalId(given.space, "x-contextd-space"));
  RETURN_IF_ERROR(CheckTarget(given.model, given.format));
  RETURN_IF_ERROR(CheckZone(given.time_zone, "x-contextd-time-zone"));
  v1::AssembleContextRequest request;
  request.set_user_id(given.user);
  request.set_model(given.model);
  request.set_format(given.format);
  v1::Agent& agent = *request.mutable_agent();
  if (!given.agent_id.empty()) {
    v1::GetAgentRequest named;
    named.set_agent_id(given.agent_id);
    ASSIGN_OR_RETURN(const v1::GetAgentResponse found, parts_.agents.Get(call, named));
    agent = found.agent();
  }
  // The client reads the provider's reply, and runs only its own tools.
  agent.clear_answer_cache();
  agent.set_tools_json(body.functions.items.empty() ? "" : body.functions.Dump());
  auto& options = *agent.mutable_tool_options();
  for (auto each = options.begin(); each != options.end();) {
    each =
        std::ranges::count(body.functions.items, each->first, NameOfTool) > 0 ? std::next(each) : options.erase(each);
  }
  const bool remembers = given.known == ClientCall::Known::kByName ||
                         (given.known == ClientCall::Known::kByBody && agent.retrieval().remember_body_user());
  if (!remembers) request.set_recall(v1::RECALL_MODE_NEVER);
  body.turn.do_not_remember = !remembers || given.aside;
  body.turn.shared = remembers && !given.space.empty();
  body.turn.scope = body.turn.shared ? given.space : given.scope;
  body.turn.time_zone = given.time_zone;
  body.request.lacks_rounds = !agent.built_in_tools().empty();
  return request;
}

absl::StatusOr<std::shared_ptr<Exchange::Pending>> Exchanges::Prepare(CallContext& call, const ClientCall& given,
                                                                      v1::AssembleContextRequest request,
                                                                      ClientBody& body, std::optional<int64_t> seen) {
  auto pending = std::make_shared<Exchange::Pending>();
  Branch& branch = pending->branch;
  ASSIGN_OR_RETURN(branch, parts_.store.Fetch(call, [&](Transaction& txn) {
    return FindBranch(txn, {call.tenant(), given.user}, given.session, body.messages(), parts_.clock());
  }));
  branch.parallel = branch.forks && (branch.parallel || (seen && *seen != branch.row.record.ledger().last().time()));
  const bool transient = request.recall() == v1::RECALL_MODE_NEVER && branch.row.version == 0;
  request.set_session_id(branch.row.key.session);
  if (transient) request.set_memory_namespace(branch.row.key.session);
  if (given.aside) request.set_recall(v1::RECALL_MODE_NEVER);
  Turn& turn = body.turn;
  turn.links = branch.links;
  turn.expected_sequence = branch.row.record.last_sequence();
  turn.rewind_to = branch.overlap.in_log;
  turn.revisions = branch.overlap.revisions;
  turn.match = {branch.overlap.given, branch.row.record.history_stamp()};
  std::vector<int64_t>& sequences = body.request.sequences = branch.overlap.sequences;
  for (int64_t next = *turn.rewind_to + 1; sequences.size() < body.messages().size();) sequences.push_back(next++);

  const Turns::Proxied proxied{request, body.model, body.params, turn, body.request, given.agent_id};
  ASSIGN_OR_RETURN(pending->prepared, PrepareToFit(call, parts_.turns, proxied, given, body));
  pending->prepared.session.record.clear_abandoned();
  if (transient) pending->prepared.session.record.set_transient(true);
  CountOwnRequest(body, branch, pending->prepared);
  if (branch.parallel) BranchOff(branch, pending->prepared.session);
  NoteAgreement(branch, sequences, pending->prepared.session.record);
  pending->pieces = PiecesOf(body.request.json, given.text.size());
  pending->dispatch = {.original_caches = !body.model.takes_cache_control() || body.request.has_markers,
                       .first_sequence = sequences.front()};
  return pending;
}

absl::StatusOr<Exchange> Exchanges::Begin(CallContext& call, const ClientCall& given, ParsedBody parsed,
                                          std::optional<int64_t> seen) {
  ASSIGN_OR_RETURN(std::unique_ptr<ClientBody> body,
                   ClientBody::Read(given, std::move(parsed), parts_.catalog, parts_.clock()));
  ASSIGN_OR_RETURN(const v1::AssembleContextRequest request, RequestFor(call, given, *body));
  absl::StatusOr<std::shared_ptr<Exchange::Pending>> pending = Prepare(call, given, request, *body, seen);
  for (int attempt = 1; attempt < kAttempts && absl::IsAborted(pending.status()); ++attempt)
    pending = Prepare(call, given, request, *body, seen);
  RETURN_IF_ERROR(pending.status());

  Turns::Prepared& prepared = (*pending)->prepared;
  Enrol(given, /*is_new=*/(*pending)->branch.row.version == 0, prepared.session);
  const auto& [assembly, session] = prepared;
  RETURN_IF_ERROR(call.Charge(ShortTerm::AddedBytes(session.changes)));
  const auto& hidden = session.frame().setting().built_in_tools();
  const auto reasons = [&](const StoredMessage& row) { return HasReasoning(row.entry.message(), body->model); };
  Exchange exchange{.key = session.key,
                    .last_sequence = assembly.reply.last_sequence(),
                    .call = assembly.reply.call(),
                    .given = given,
                    .edited = assembly.body ? std::shared_ptr<const PiecedBody>(*pending, &*assembly.body) : nullptr,
                    .binds_reasoning = body->model.binds_reasoning() && std::ranges::any_of(body->messages(), reasons),
                    .unsigned_items = static_cast<size_t>(session.frame().refusals().unsigned_items()),
                    .summary_request = assembly.reply.summary_request(),
                    .built_in_tools = {hidden.begin(), hidden.end()},
                    .sequences = hidden.empty() ? std::vector<int64_t>() : body->request.sequences,
                    .pending = *pending};
  exchange.given.text = {};
  Choose(given, *body, prepared, exchange);
  if (cannot_store_ && exchange.sent == v1::SENT_ASSEMBLED) exchange.sent = v1::SENT_FALLBACK_SLOW;
  parts_.openings.Keep(call.tenant(), std::move(body));
  return exchange;
}

absl::Status Exchanges::Keep(const CallContext& call, Exchange& exchange, const PiecedBody& body,
                             Exchange::Pending& pending) {
  auto& [assembly, session] = pending.prepared;
  const bool as_assembled = assembly.body ? assembly.body->text == body.text : exchange.sent != v1::SENT_ASSEMBLED;
  session.Apply(NoteWhatWasSent(exchange, as_assembled, session));
  const auto first = [&](Transaction& txn) -> absl::Status {
    const Branch& branch = pending.branch;
    if (branch.parallel) return JoinParent(txn, branch, session.key);
    if (branch.row.record.abandoned()) RETURN_IF_ERROR(Resume(txn, branch));
    if (branch.echo) RETURN_IF_ERROR(AdoptEcho(txn, branch));
    return branch.forks ? SetAside(txn, branch, parts_.catalog.counter()) : absl::OkStatus();
  };
  Dispatch dispatch = pending.dispatch;
  std::tie(dispatch.sent, dispatch.body, dispatch.fault) = std::tuple(exchange.sent, &body, exchange.fault);
  ASSIGN_OR_RETURN(exchange.entry, parts_.turns.Keep(call, pending.prepared, dispatch, first));
  return absl::OkStatus();
}

absl::Status Exchanges::Accept(CallContext& call, const ClientCall& given, const PiecedBody* other,
                               Exchange& exchange) {
  const std::shared_ptr<const PiecedBody> edited = std::exchange(exchange.edited, nullptr);
  const std::shared_ptr<Exchange::Pending> pending = std::exchange(exchange.pending, nullptr);
  std::optional<PiecedBody> own;
  const PiecedBody& body = other != nullptr ? *other
                           : exchange.sent == v1::SENT_ASSEMBLED
                               ? *edited
                               : own.emplace(PiecedBody{std::string(given.text), pending->pieces});
  absl::Status status = Keep(call, exchange, body, *pending);
  // Another call of the conversation was stored meanwhile, so this one may now belong to another branch.
  for (int attempt = 1; attempt < kAttempts && absl::IsAborted(status); ++attempt) {
    ASSIGN_OR_RETURN(Json json, Json::Parse(given.text));
    ASSIGN_OR_RETURN(const Exchange again,
                     Begin(call, given, {std::move(json)}, pending->branch.row.record.ledger().last().time()));
    std::tie(exchange.key, exchange.last_sequence, exchange.sequences) =
        std::tie(again.key, again.last_sequence, again.sequences);
    status = Keep(call, exchange, body, *again.pending);
  }
  // Any other failure is this session's alone.
  if (status.ok() || absl::IsUnavailable(status) || absl::IsResourceExhausted(status) ||
      absl::IsDeadlineExceeded(status))
    cannot_store_ = !status.ok();
  return status;
}

absl::StatusOr<int64_t> Exchanges::StoreReply(CallContext& call, const Exchange& exchange, const Json& response,
                                              bool complete) {
  if (!exchange.entry) return absl::FailedPreconditionError("the call is not stored");
  absl::StatusOr<Delivery> delivery =
      response.is_null() ? Invalid("there is no response") : ReadAnyMessages(response, exchange.given.format);
  absl::StatusOr<Turn> turn =
      delivery.ok() ? TurnOf(std::make_shared<Delivery>(*std::move(delivery)), parts_.clock()) : delivery.status();
  const std::optional<v1::Usage> usage = turn.ok() ? turn->usage : std::nullopt;
  if (turn.ok() && (turn->messages.empty() || !IsReply(turn->messages.front())))
    turn = Invalid("the response holds no reply");
  absl::StatusOr<v1::AppendTurnResponse> stored = turn.ok() ? absl::UnknownError("") : turn.status();
  if (turn.ok()) {
    if (!complete) MarkInterrupted(*turn);
    turn->expected_sequence = exchange.last_sequence;
    turn->answers = exchange.entry;
    const auto is_hidden = [&](const v1::ToolCall& made) { return exchange.built_in_tools.contains(made.name()); };
    for (StoredMessage& row : turn->messages) {
      const auto& calls = row.entry.message().tool_calls();
      row.entry.set_built_in(!calls.empty() && std::ranges::all_of(calls, is_hidden));
    }
    v1::AppendTurnRequest request;
    request.set_user_id(exchange.key.user);
    request.set_session_id(exchange.key.session);
    stored = parts_.turns.AppendTurn(call, request, *turn);
  }
  if (!stored.ok()) RETURN_IF_ERROR(parts_.turns.Settle(call, exchange.key, *exchange.entry, usage));
  RETURN_IF_ERROR(stored.status());
  return stored->last_sequence();
}

absl::Status Exchanges::End(CallContext& call, const Exchange& exchange, const Json& response, bool complete) {
  return StoreReply(call, exchange, response, complete).status();
}

absl::Status Exchanges::GoOn(CallContext& call, const ClientCall& given, const Json& response, Exchange& exchange) {
  Turn nothing;
  ASSIGN_OR_RETURN(nothing.expected_sequence, StoreReply(call, exchange, response, /*complete=*/true));
  ASSIGN_OR_RETURN(Json json, Json::Parse(given.text));
  ASSIGN_OR_RETURN(const std::unique_ptr<ClientBody> body,
                   ClientBody::Read(given, {std::move(json)}, parts_.catalog, parts_.clock()));
  ASSIGN_OR_RETURN(v1::AssembleContextRequest request, RequestFor(call, given, *body));
  request.set_session_id(exchange.key.session);
  body->request.sequences = exchange.sequences;
  if (given.aside) request.set_recall(v1::RECALL_MODE_NEVER);
  const Turns::Proxied proxied{request, body->model, body->params, nothing, body->request, given.agent_id};
  ASSIGN_OR_RETURN(Turns::Prepared next, PrepareToFit(call, parts_.turns, proxied, given, *body));
  Assembly& assembly = next.assembly;
  if (!assembly.body) return absl::InternalError("the round has nothing to send");
  exchange.edited = std::make_shared<PiecedBody>(*assembly.body);
  exchange.last_sequence = assembly.reply.last_sequence();
  if (assembly.reply.has_summary_request()) exchange.summary_request = assembly.reply.summary_request();
  const Dispatch dispatch{.body = exchange.edited.get(), .first_sequence = exchange.sequences.front(), .extra = true};
  ASSIGN_OR_RETURN(exchange.entry, parts_.turns.Keep(call, next, dispatch, nullptr));
  return absl::OkStatus();
}

absl::StatusOr<Exchanges::Fallback> Exchanges::PlanFallback(const ClientCall& given, Json json,
                                                            size_t unsigned_items) const {
  ASSIGN_OR_RETURN(const std::unique_ptr<ClientBody> body,
                   ClientBody::Read(given, {std::move(json)}, parts_.catalog, parts_.clock()));
  Fallback fallback{FitOf(*body, given), body->model.InputRoom(0)};
  fallback.unsigned_items = std::min(unsigned_items, body->request.items().size());
  if (std::optional<PiecedBody> plain = WithoutReasoning(body->request, unsigned_items))
    fallback.body = std::make_shared<PiecedBody>(*std::move(plain));
  return fallback;
}

absl::StatusOr<std::string> Exchanges::Secret(const CallContext& call, absl::string_view fresh) {
  return parts_.store.Change(call, [&](Transaction& txn) { return KeepSecret(txn, "credentials", fresh); });
}

}  // namespace contextd
