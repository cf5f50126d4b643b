#include "service/assembly/report.h"

#include <set>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

constexpr size_t kMostRepairsReported = 10;
// What calibration may take off a figure.
constexpr int kRounding = 3;

void Warn(v1::WarningCode code, std::string message, v1::AssembleContextResponse& reply) {
  v1::Warning& warning = *reply.add_warnings();
  warning.set_code(code);
  warning.set_message(std::move(message));
}

// Returns the tokens that choosing among documents, rules and examples spared.
int ReportInjections(const Session& session, v1::AssembleContextResponse& reply) {
  const auto current = [&](storage::InjectionKind kind) -> const storage::Injection& {
    const storage::Injection* found = FindCurrent(kind, session.frame(), LiveSequence(session));
    return found != nullptr ? *found : storage::Injection::default_instance();
  };
  const storage::Injection& documents = current(storage::INJECTION_KIND_DOCUMENTS);
  const storage::Injection& guidance = current(storage::INJECTION_KIND_GUIDANCE);
  *reply.mutable_citations() = documents.citations();
  *reply.mutable_rules() = guidance.rules();
  *reply.mutable_examples() = guidance.examples();
  for (const v1::Omission& omission : guidance.omissions()) {
    Warn(v1::WARNING_CODE_GUIDANCE_TOO_SMALL,
         absl::StrCat("the guidance slot had no room for the rules ", absl::StrJoin(omission.names(), ", "),
                      "; raise budget.guidance"),
         reply);
  }
  return documents.spared_tokens() + guidance.spared_tokens();
}

void WarnOfGiven(const storage::Checkpoint& checkpoint, v1::AssembleContextResponse& reply) {
  for (const storage::Cut& cut : checkpoint.window().cuts()) {
    if (!cut.given()) continue;
    Warn(v1::WARNING_CODE_GIVEN_CUT,
         absl::StrCat("the window cannot hold message ", cut.sequence(), ", so the model sees ",
                      cut.masked() ? "none of its attachments" : "only the passages that the request asks about",
                      "; use a model with a larger window, or put the document into knowledge"),
         reply);
  }
  if (checkpoint.digest().record().lacks_given()) {
    Warn(v1::WARNING_CODE_GIVEN_CUT,
         "the window cannot hold all that people have typed, so the model sees only the most telling sentences; use a "
         "model with a larger window",
         reply);
  }
}

void ReportSlots(const v1::Budget& usage, const v1::Budget& allowance, const Model& model,
                 v1::AssembleContextResponse& reply) {
  const auto add = [&](v1::Slot slot, absl::string_view name, int tokens, int budget) {
    v1::SlotUsage& entry = *reply.add_slots();
    entry.set_slot(slot);
    entry.set_tokens(tokens);
    entry.set_budget(budget);
    if (tokens <= budget) return;
    Warn(v1::WARNING_CODE_SLOT_OVERRUN,
         absl::StrCat("the ", name, " slot holds ", Grouped(tokens), " tokens that are never cut, over its budget of ",
                      Grouped(budget), "; shorten them or raise budget.", name),
         reply);
  };
  add(v1::SLOT_SYSTEM, "system", usage.system(), allowance.system());
  add(v1::SLOT_TOOLS, "tools", usage.tools(), allowance.tools());
  add(v1::SLOT_HISTORY, "history", usage.history(), allowance.history());
  add(v1::SLOT_RETRIEVED, "retrieved", usage.retrieved(), allowance.retrieved());
  add(v1::SLOT_TASK, "task", usage.task(), allowance.task());
  add(v1::SLOT_OUTPUT, "output", allowance.output(), allowance.output());
  if (allowance.has_guidance()) add(v1::SLOT_GUIDANCE, "guidance", usage.guidance(), allowance.guidance());
  reply.set_input_tokens(InputTokens(usage));
  reply.set_output_reserve(allowance.output());
  if (!model.known) {
    Warn(v1::WARNING_CODE_UNKNOWN_MODEL,
         absl::StrCat("the model \"", model.name, "\" is unknown, so tokens are estimated high and max_input is ",
                      Grouped(allowance.max_input()), "; describe it in --catalog_file"),
         reply);
  }
}

void ReportConversation(const Draft& draft, Assembly& assembly) {
  const Conversation& conversation = draft.conversation();
  const Session& session = draft.session();
  const Agent& agent = draft.input.agent;
  const Offer& offer = draft.offer;
  v1::AssembleContextResponse& reply = assembly.reply;
  reply.set_last_sequence(session.record.last_sequence());
  reply.set_summary_tokens(conversation.summary_tokens);
  reply.set_gate(session.frame().gate());
  *reply.mutable_missing_profile_fields() = session.frame().missing_profile_fields();
  if (agent.input().enabled()) *reply.mutable_input() = conversation.input;
  const int spared = ReportInjections(session, reply);
  reply.mutable_omissions()->Add(conversation.omissions.begin(), conversation.omissions.end());
  reply.mutable_omissions()->Add(offer.omissions.begin(), offer.omissions.end());
  const size_t repairs = conversation.repairs.size();
  for (size_t i = repairs - std::min(repairs, kMostRepairsReported); i < repairs; ++i) {
    Warn(v1::WARNING_CODE_REPAIRED, conversation.repairs[i], reply);
  }

  std::set<std::string> unmatched;
  for (const storage::LogEntry* result : conversation.fields_unmatched) {
    const std::string& tool = result->call().name();
    if (result->message().sequence() < draft.live_sequence || !unmatched.insert(tool).second) continue;
    Warn(v1::WARNING_CODE_FIELDS_UNMATCHED,
         absl::StrCat("message ", result->message().sequence(), " has none of tool_options[", tool,
                      "].fields, and is sent unfiltered; check their names"),
         reply);
  }
  // What was sent, less what contextd added, plus what it left out.
  int64_t full = draft.system.tokens - conversation.summary_tokens - conversation.added_tokens + offer.whole_tokens +
                 spared + session.record.log_tokens() + session.history.checkpoint->window().folded_surplus();
  for (const RenderedMessage& rendered : conversation.messages) {
    full += rendered.tokens;
    if (rendered.message->sequence() == 0 && LabelOf(rendered.message->parts(0).text()) == Label::kMemory)
      assembly.recalled_bytes += rendered.message->parts(0).text().size() + 2;
    if (rendered.message->sequence() > session.frame().sent_through()) assembly.new_tokens += rendered.tokens;
    if (!rendered.verbatim && rendered.message->sequence() > 0) assembly.changed.push_back(rendered.message);
  }
  absl::flat_hash_map<int64_t, const storage::LogEntry*> new_results;
  for (const WindowMessage& item : session.history.window) {
    full -= item.entry->tokens();
    if (item.entry->has_call() && item.sequence() > session.frame().sent_through())
      new_results[item.sequence()] = item.entry.get();
  }
  absl::flat_hash_map<int64_t, int> saved;
  for (const v1::Omission& omission : conversation.omissions) {
    if (omission.sent_tokens() == 0) continue;
    const int left_out = saved[omission.first_sequence()] = omission.original_tokens() - omission.sent_tokens();
    full += left_out;
    if (omission.first_sequence() > session.frame().sent_through()) assembly.new_tokens += left_out;
  }
  reply.set_full_history_tokens(full);

  for (const RenderedMessage& rendered : conversation.messages) {
    const auto result = new_results.find(rendered.message->sequence());
    if (result == new_results.end()) continue;
    const std::string& tool = result->second->call().name();
    // A model can call any name, and these become metric labels.
    assembly.new_results.push_back(
        {agent.FindTool(tool) ? tool : "other", rendered.tokens + saved[result->first], rendered.tokens});
  }
}

}  // namespace

v1::AssembleContextResponse ReplyOf(Assembly assembly) {
  if (assembly.body) assembly.reply.set_request_json(std::move(assembly.body->text));
  return std::move(assembly.reply);
}

int InputTokens(const v1::Budget& usage) {
  return usage.system() + usage.tools() + usage.history() + usage.retrieved() + usage.task() + usage.guidance();
}

absl::Status TooLarge(const Draft& draft) {
  const v1::Budget usage = draft.calibration.Billed(draft.Usage());
  const v1::Budget allowance = draft.calibration.Billed(draft.allowance());
  const Model& model = draft.input.model;
  std::string others;
  if (usage.tools() > 0) absl::StrAppend(&others, ", the forced tools (", Grouped(usage.tools()), ")");
  if (usage.retrieved() > 0) absl::StrAppend(&others, ", the pinned documents (", Grouped(usage.retrieved()), ")");
  const bool by_window = allowance.max_input() >= model.InputRoom(allowance.output()) - kRounding;
  return absl::FailedPreconditionError(absl::StrCat(
      "the system prompt (", Grouped(usage.system()), " tokens)", others, " and the request with its task (",
      Grouped(usage.task()), ") exceed max_input (", Grouped(allowance.max_input()), "); shorten them or ",
      by_window && model.known ? absl::StrCat("lower budget.output (", Grouped(allowance.output()),
                                              ") or use a model with a window above ", Grouped(model.facts->window()))
                               : "raise budget.max_input"));
}

Assembly Report(const Draft& draft) {
  Assembly assembly{.gated = draft.gated,
                    .prefix_tokens = draft.calibration.Billed(draft.system.tokens + draft.offer.tokens),
                    .warm = draft.frame().epoch() > 0 && !draft.cache_expired,
                    .long_cache = draft.input.params.cache_seconds > draft.input.model.facts->cache().seconds() &&
                                  draft.input.model.takes_cache_control(),
                    .output = draft.output.options,
                    .cache_expired = draft.cache_expired};
  for (const storage::Injection& injection : draft.frame().injections()) {
    for (const int64_t id : injection.memories()) assembly.memories.push_back(draft.memories.at(id));
  }
  v1::AssembleContextResponse& reply = assembly.reply;
  if (draft.too_small_history) {
    Warn(v1::WARNING_CODE_HISTORY_TOO_SMALL,
         absl::StrCat("the history slot (", Grouped(*draft.too_small_history),
                      " tokens) cannot hold the newest tool exchange, so the model does not see it; raise "
                      "budget.history or budget.max_input"),
         reply);
  }
  v1::Budget allowance = draft.allowance();
  const Agent& agent = draft.input.agent;
  if (agent.settings().automatic() && !agent.definition().budget().has_system())
    allowance.set_system(draft.Usage().system());
  if (draft.conversation().document_tokens > 0)
    allowance.set_history(std::max(allowance.history(), draft.Usage().history()));
  allowance.set_retrieved(draft.RetrievedLimit());
  reply.set_page_tokens(draft.calibration.Billed(draft.conversation().page_tokens));
  WarnOfGiven(*draft.session().history.checkpoint, reply);
  ReportSlots(draft.calibration.Billed(draft.Usage()), draft.calibration.Billed(allowance), draft.input.model, reply);
  for (const std::string& lowered : draft.budget.lowered()) Warn(v1::WARNING_CODE_LIMIT_LOWERED, lowered, reply);
  if (const int64_t sequence = draft.conversation().last_reference; sequence > 0) {
    Warn(v1::WARNING_CODE_HELD_BY_PROVIDER,
         absl::StrCat("message ", sequence,
                      " refers to an item that only the provider holds, so it is not counted and a fold cannot quote "
                      "it; send the item itself"),
         reply);
  }
  ReportConversation(draft, assembly);
  if (draft.output.soft_limit) *reply.mutable_soft_limit() = *draft.output.soft_limit;
  return assembly;
}

void ReportFindings(const std::vector<v1::Finding>& findings, const Agent& agent, v1::AssembleContextResponse& reply) {
  for (const v1::Finding& finding : findings) {
    if (std::ranges::count(agent.definition().accepted_findings(), finding.code()) == 0)
      Warn(finding.code(), absl::StrCat(finding.problem(), "; ", finding.fix()), reply);
  }
}

v1::Warning NoSuchCollection(const std::string& name) {
  v1::Warning warning;
  warning.set_code(v1::WARNING_CODE_NO_SUCH_COLLECTION);
  warning.set_message(
      absl::StrCat("the collection ", Quoted(name), " has no documents; check its name, or ingest some"));
  return warning;
}

void ReportModelServers(const CallContext& call, const Session& session, v1::AssembleContextResponse& reply) {
  for (const auto& [server, warning] : call.warnings)
    Warn(v1::WARNING_CODE_MODEL_SERVER, absl::StrCat("the call did without the ", server, " server: ", warning), reply);
  if (call.missed_index)
    Warn(v1::WARNING_CODE_INDEX_LOADING, "an index is still loading, so recall or knowledge may be incomplete", reply);
  for (const std::string& name : call.missing_collections) *reply.add_warnings() = NoSuchCollection(name);
  const auto failing = std::ranges::find_if(session.summary_jobs, [](const Job& job) { return !job.error.empty(); });
  if (failing == session.summary_jobs.end() || !session.frame().setting().drafts_summaries()) return;
  Warn(v1::WARNING_CODE_MODEL_SERVER,
       absl::StrCat("the summary of messages ", failing->first, " to ", failing->last, " failed (", failing->error,
                    "), so folds use an extracted one", failing->due ? "; it will be tried again" : ""),
       reply);
}

void ReportCalibrated(const Calibration& calibration, v1::AssembleContextResponse& reply) {
  reply.set_summary_tokens(calibration.Billed(reply.summary_tokens()));
  reply.set_full_history_tokens(calibration.Billed(reply.full_history_tokens()));
  reply.set_expected_cached_tokens(std::min(calibration.Billed(reply.expected_cached_tokens()), reply.input_tokens()));
  for (v1::Omission& omission : *reply.mutable_omissions()) {
    omission.set_original_tokens(calibration.Billed(omission.original_tokens()));
    omission.set_sent_tokens(calibration.Billed(omission.sent_tokens()));
  }
}

}  // namespace contextd
