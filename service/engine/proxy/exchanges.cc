#include "service/engine/proxy/exchanges.h"

#include <algorithm>
#include <cmath>

#include "base/status.h"
#include "memory/session/stored/branches.h"
#include "memory/store/tables/erasure.h"
#include "memory/store/tables/savings.h"
#include "memory/store/tables/secrets.h"
#include "service/engine/calls/estimates.h"
#include "service/engine/checks.h"
#include "service/engine/proxy/client_body.h"
#include "service/engine/read_turn.h"
#include "service/formats/usage.h"

namespace contextd {
namespace {

constexpr int kAttempts = 4;
constexpr int kUsualDays = 30;
// Where the window is not known for sure, keeping within it stays the client's task.
constexpr int kAnyWindow = 10'000'000;

std::string DayOf(absl::Time time) { return absl::FormatTime("%F", time, absl::UTCTimeZone()); }

// The bill stands for the body that was sent, and corrects the scale of the other's estimate.
v1::Savings SavingsOf(const Exchange& exchange, Sent sent, const std::optional<v1::Usage>& billed,
                      const v1::CacheRules& prices) {
  const v1::Usage& estimate = sent == Sent::kAssembled ? exchange.estimates.assembled : exchange.estimates.original;
  v1::Usage other = sent == Sent::kAssembled ? exchange.estimates.original : exchange.estimates.assembled;
  const v1::Usage& real = billed ? *billed : estimate;
  const double scale = 1.0 * (real.request_tokens() > 0 ? real.request_tokens() : real.input_tokens()) /
                       std::max(estimate.input_tokens(), 1);
  // A cache that missed for one body would have missed for the other.
  if (const double expected = scale * estimate.cached_input_tokens(); real.cached_input_tokens() < expected / 2)
    other.set_cached_input_tokens(
        static_cast<int>(other.cached_input_tokens() * (real.cached_input_tokens() / expected)));
  std::pair<int64_t, int64_t> with = {real.input_tokens(), std::lround(InputCost(real, prices))};
  std::pair<int64_t, int64_t> without = with;
  if (!exchange.unchanged && sent != Sent::kOriginal) {
    (sent == Sent::kAssembled ? without : with) =
        std::pair(std::lround(scale * other.input_tokens()), std::lround(scale * InputCost(other, prices)));
  }
  v1::Savings savings;
  savings.set_model(exchange.model);
  savings.set_agent_id(exchange.agent_id);
  savings.set_shadow(sent == Sent::kOriginalInShadow);
  savings.set_calls(1);
  savings.set_billed_calls(billed ? 1 : 0);
  savings.set_tokens(with.first);
  savings.set_cost(with.second);
  savings.set_tokens_without(without.first);
  savings.set_cost_without(without.second);
  return savings;
}

// Of the copy, and of what is then added, at most: if that were refused, each retry would leave another copy.
size_t BytesOfFork(const Branch& branch, absl::Span<const StoredMessage> messages) {
  constexpr size_t kBytesPerToken = 4;
  // A message is stored with its original, and as a memory.
  constexpr size_t kCopies = 4;
  size_t bytes = kBytesPerToken * branch.row.record.log_tokens();
  for (const StoredMessage& row : messages.subspan(branch.overlap.given)) bytes += kCopies * row.entry.ByteSizeLong();
  return bytes;
}

}  // namespace

absl::StatusOr<v1::Agent> Exchanges::AgentFor(CallContext& call, const ClientCall& given, const Json& functions,
                                              const Model& model) {
  v1::Agent agent;
  if (given.agent_id.empty()) {
    agent.set_profile("auto");
    if (model.facts->window_varies()) agent.mutable_budget()->set_max_input(kAnyWindow);
  } else {
    v1::GetAgentRequest request;
    request.set_agent_id(given.agent_id);
    ASSIGN_OR_RETURN(const v1::GetAgentResponse found, parts_.agents.Get(call, request));
    agent = found.agent();
  }
  // The client reads the provider's reply, and runs only its own tools.
  agent.clear_answer_cache();
  agent.set_tools_json(functions.items.empty() ? "" : functions.Dump());
  auto& options = *agent.mutable_tool_options();
  for (auto each = options.begin(); each != options.end();) {
    const auto is_it = [&](const Json& tool) {
      return tool["name"].text == each->first || tool["function"]["name"].text == each->first;
    };
    each = std::ranges::any_of(functions.items, is_it) ? std::next(each) : options.erase(each);
  }
  return agent;
}

absl::StatusOr<Exchange> Exchanges::Begin(CallContext& call, ClientCall given) {
  RETURN_IF_ERROR(CheckId(given.user, "the user"));
  RETURN_IF_ERROR(CheckOptionalId(given.session, "x-contextd-session"));
  RETURN_IF_ERROR(CheckTarget(given.model, given.format));
  ClientBody body = SplitBody(std::move(given.body), given.format);
  Model model = parts_.catalog.FindModel(given.model, given.format);
  model.keeps_names = true;
  ASSIGN_OR_RETURN(Params params, ReadParams(body.params.Dump(), model));
  params.client_tools = std::move(body.tools);
  params.has_instructions = body.talk["instructions"].is_string();
  params.has_developer = !body.talk["input"].items.empty() && body.talk["input"].items[0]["role"].text == "developer";
  params.cache_seconds = std::max(params.cache_seconds, body.cache_seconds);
  ASSIGN_OR_RETURN(Turn turn, ReadBody(body.talk, given.format, parts_.clock()));
  const auto first = std::ranges::find_if(
      turn.messages, [](const StoredMessage& row) { return row.entry.message().role() != v1::ROLE_SYSTEM; });
  const auto messages = absl::MakeConstSpan(turn.messages).subspan(first - turn.messages.begin());
  if (messages.empty()) return Invalid("body: there are no messages");
  turn.whole_history = true;
  turn.links = LinksOf(given.session, messages);

  v1::AssembleContextRequest request;
  request.set_user_id(given.user);
  request.set_model(given.model);
  request.set_format(given.format);
  ASSIGN_OR_RETURN(*request.mutable_agent(), AgentFor(call, given, body.functions, model));
  bool trimmed = false;
  // Claude caches nothing unasked. Markers cost more than they save in a conversation that ends at once.
  const bool uncached = model.takes_cache_control() && !body.has_markers;
  const auto is_unchanged = [&](const Assembly& made) {
    const bool needs_markers = uncached && made.warm && made.reply.input_tokens() >= model.facts->min_cached_tokens();
    return made.untouched && !trimmed && !needs_markers && given.agent_id.empty();
  };
  const Proxied proxied{
      given.agent_id, given.text, !uncached, [&](const Assembly& made) {
        return given.shadow ? v1::SENT_SHADOW : is_unchanged(made) ? v1::SENT_UNCHANGED : v1::SENT_ASSEMBLED;
      }};
  const auto assemble = [&]() -> absl::StatusOr<Assembly> {
    ASSIGN_OR_RETURN(const Branch branch, parts_.store.Fetch(call, [&](Transaction& txn) {
      return FindBranch(txn, {call.tenant(), given.user}, given.session, messages);
    }));
    if (branch.echo)
      RETURN_IF_ERROR(WriteAsUser(call, parts_.store, branch.row.key,
                                  [&](Transaction& txn, const UserRow&) { return AdoptEcho(txn, branch); }));
    if (branch.forks) RETURN_IF_ERROR(call.Charge(BytesOfFork(branch, messages)));
    if (branch.forks)
      RETURN_IF_ERROR(WriteAsUser(call, parts_.store, branch.row.key, [&](Transaction& txn, const UserRow&) {
        return SetAside(txn, branch, parts_.catalog.counter());
      }));
    request.set_session_id(branch.row.key.session);
    request.set_memory_namespace(given.anonymous && branch.row.version == 0 ? branch.row.key.session : "");
    trimmed = branch.overlap.in_log != branch.overlap.given;
    turn.expected_sequence = branch.row.record.last_sequence();
    turn.rewind_to = branch.overlap.in_log;
    turn.match = {branch.overlap.given, branch.row.record.history_stamp()};
    return parts_.turns.AssembleTurn(call, request, model, params, turn, proxied);
  };
  absl::StatusOr<Assembly> assembly = assemble();
  for (int attempt = 1; attempt < kAttempts && absl::IsAborted(assembly.status()); ++attempt) assembly = assemble();
  RETURN_IF_ERROR(assembly.status());

  v1::AssembleContextResponse& reply = assembly->reply;
  Exchange exchange{.key = {{call.tenant(), given.user}, request.session_id()},
                    .last_sequence = reply.last_sequence(),
                    .call = reply.call(),
                    .format = given.format,
                    .model = given.model,
                    .agent_id = given.agent_id,
                    .unchanged = is_unchanged(*assembly),
                    .body = std::move(*reply.mutable_request_json()),
                    .summary_request = reply.summary_request(),
                    .estimates = EstimatesOf(*assembly, model, !uncached)};
  if (!request.agent().built_in_tools().empty()) {
    ASSIGN_OR_RETURN(const Agents::Resolved resolved, parts_.agents.Resolve(call, request));
    for (const auto& [name, kind] : resolved.agent->built_in()) exchange.built_in_tools.insert(name);
    exchange.request = std::move(request);
    exchange.params = std::move(params);
  }
  return exchange;
}

absl::StatusOr<int64_t> Exchanges::StoreReply(CallContext& call, const Exchange& exchange, Sent sent,
                                              const Json& response, bool complete) {
  absl::StatusOr<Turn> turn = ReadBody(response, exchange.format, parts_.clock());
  v1::Savings savings = SavingsOf(exchange, sent, turn.ok() ? turn->usage : std::nullopt,
                                  parts_.catalog.FindModel(exchange.model, exchange.format).facts->cache());
  savings.set_day(DayOf(parts_.clock()));
  absl::StatusOr<v1::AppendTurnResponse> stored = turn.ok() ? absl::UnknownError("") : turn.status();
  if (turn.ok()) {
    if (!complete) MarkInterrupted(*turn);
    // The bill for another body says nothing of how this one was counted.
    if (sent != Sent::kAssembled && !exchange.unchanged && turn->usage) turn->usage->set_request_tokens(0);
    turn->expected_sequence = exchange.last_sequence;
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
  RETURN_IF_ERROR(parts_.store.Write(call, [&](Transaction& txn) { return AddSavings(txn, call.tenant(), savings); }));
  RETURN_IF_ERROR(stored.status());
  return stored->last_sequence();
}

absl::Status Exchanges::End(CallContext& call, const Exchange& exchange, Sent sent, const Json& response,
                            bool complete) {
  return StoreReply(call, exchange, sent, response, complete).status();
}

absl::Status Exchanges::GoOn(CallContext& call, const Json& response, Exchange& exchange) {
  Turn nothing;
  ASSIGN_OR_RETURN(nothing.expected_sequence,
                   StoreReply(call, exchange, Sent::kAssembled, response, /*complete=*/true));
  Model model = parts_.catalog.FindModel(exchange.model, exchange.format);
  model.keeps_names = true;
  ASSIGN_OR_RETURN(Assembly next, parts_.turns.AssembleTurn(call, exchange.request, model, exchange.params, nothing,
                                                            {.agent_id = exchange.agent_id}));
  exchange.call = next.reply.call();
  exchange.last_sequence = next.reply.last_sequence();
  exchange.body = std::move(*next.reply.mutable_request_json());
  exchange.summary_request = next.reply.summary_request();
  // Without contextd there would have been no such call.
  exchange.estimates = {.assembled = EstimatesOf(next, model, /*original_caches=*/true).assembled};
  return absl::OkStatus();
}

absl::Status Exchanges::FellBack(const CallContext& call, const Exchange& exchange, v1::Sent why,
                                 absl::string_view body) {
  return KeepFallback(call, parts_.store,
                      {exchange.key, exchange.call, why, body, parts_.catalog.FindInputPrice(exchange.model)});
}

absl::StatusOr<std::string> Exchanges::Secret(const CallContext& call, absl::string_view fresh) {
  return parts_.store.Change(call, [&](Transaction& txn) { return KeepSecret(txn, "credentials", fresh); });
}

absl::StatusOr<v1::GetSavingsResponse> Exchanges::GetSavings(CallContext& call, const v1::GetSavingsRequest& request) {
  constexpr int kMostDays = 3660;
  if (request.days() < 0 || request.days() > kMostDays) return Invalid("days: must be from 0 to ", Grouped(kMostDays));
  const std::string first =
      DayOf(parts_.clock() - (absl::Hours(24) * ((request.days() == 0 ? kUsualDays : request.days()) - 1)));
  ASSIGN_OR_RETURN(v1::GetSavingsResponse reply,
                   parts_.store.Fetch(call, [&](Transaction& txn) { return ReadSavings(txn, call.tenant(), first); }));
  for (v1::Savings& row : *reply.mutable_rows()) {
    if (const std::optional<double> price = parts_.catalog.FindInputPrice(row.model())) row.set_input_price(*price);
  }
  return reply;
}

}  // namespace contextd
