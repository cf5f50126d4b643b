#include "service/frontdoor/agent_metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>

#include <array>
#include <map>

#include "base/enum_word.h"
#include "service/frontdoor/bounded_label.h"
#include "service/frontdoor/ledger_metrics.h"

namespace contextd {
namespace {

using prometheus::Labels;
using Counters = prometheus::Family<prometheus::Counter>;

// Metrics split the history slot in two, and keep its summaries under the number that no slot has.
constexpr int kSummaries = v1::SLOT_UNSPECIFIED;

Labels With(const Labels& labels, Labels more) {
  more.insert(labels.begin(), labels.end());
  return more;
}

class Families {
 public:
  explicit Families(prometheus::Registry& registry) : registry_(registry) {}

  void Assembled(const CallContext& call, const std::string& agent_id, const Assembly& assembly) {
    const v1::AssembleContextResponse& reply = assembly.reply;
    const Labels agent = LabelsOf(call, agent_id);
    const Series& series = SeriesOf(agent);
    const auto add_slot = [&](int slot, int tokens) {
      series.slots.at(slot).first->Increment(tokens);
      if (slot != v1::SLOT_OUTPUT) series.slots.at(slot).second->Set(1.0 * tokens / std::max(reply.input_tokens(), 1));
    };
    for (const v1::SlotUsage& slot : reply.slots())
      add_slot(slot.slot(), slot.tokens() - (slot.slot() == v1::SLOT_HISTORY ? reply.summary_tokens() : 0));
    add_slot(kSummaries, reply.summary_tokens());
    series.input_tokens.Observe(reply.input_tokens());
    series.expected_cached.Increment(reply.expected_cached_tokens());
    series.folds.Increment(static_cast<double>(std::ranges::count(reply.epoch_causes(), v1::EPOCH_CAUSE_FOLD)));
    for (const int cause : reply.epoch_causes()) {
      epochs_.Add(With(agent, {{"cause", EnumWord(v1::EpochCause_Name(cause), "EPOCH_CAUSE_")}})).Increment();
    }
    for (const v1::Warning& warning : reply.warnings()) {
      warnings_.Add(With(agent, {{"code", EnumWord(v1::WarningCode_Name(warning.code()), "WARNING_CODE_")}}))
          .Increment();
    }
    if (reply.page_tokens() > 0) page_.Add(agent).Increment(reply.page_tokens());
    if (assembly.gated) BeganTurn(agent, assembly);
    if (reply.answer_cache() != v1::ANSWER_CACHE_RESULT_UNSPECIFIED) {
      const std::string result = EnumWord(v1::AnswerCacheResult_Name(reply.answer_cache()), "ANSWER_CACHE_RESULT_");
      answers_.Add(With(agent, {{"result", result}})).Increment();
    }
    for (const v1::Omission& omission : reply.omissions()) {
      if (omission.reason() == v1::OMISSION_REASON_TOOL_NOT_ROUTED) routed_.Add(agent).Increment();
    }
    for (const ResultSize& result : assembly.new_results) {
      const std::string tool = tools_(result.tool);
      results_.Add(With(agent, {{"tool", tool}, {"stage", "stored"}})).Increment(result.stored_tokens);
      results_.Add(With(agent, {{"tool", tool}, {"stage", "sent"}})).Increment(result.sent_tokens);
    }
  }

  void Billed(const CallContext& call, const std::string& agent_id, const v1::Usage& usage, double cost) {
    const Labels labels = LabelsOf(call, agent_id);
    call.Note("gen_ai.usage.input_tokens", usage.input_tokens());
    call.Note("gen_ai.usage.cache_read.input_tokens", usage.cached_input_tokens());
    call.Note("gen_ai.usage.output_tokens", usage.output_tokens());
    reported_input_.Add(labels).Increment(usage.input_tokens());
    reported_cached_.Add(labels).Increment(usage.cached_input_tokens());
    reported_written_.Add(labels).Increment(usage.cache_write_tokens());
    cost_.Add(labels).Increment(cost);
    output_.Add(labels).Increment(usage.output_tokens());
  }

  void Booked(const CallContext& call, const v1::Savings& savings) {
    ledger_(LabelsOf(call, savings.agent_id()), savings);
  }

  void Concluded(const CallContext& call, const std::string& agent_id, const v1::Outcome& outcome) {
    const Labels agent = LabelsOf(call, agent_id);
    if (outcome.result() != v1::TASK_RESULT_UNSPECIFIED)
      outcomes_.Add(With(agent, {{"result", EnumWord(v1::TaskResult_Name(outcome.result()), "TASK_RESULT_")}}))
          .Increment();
    if (outcome.has_right_tools())
      selections_.Add(With(agent, {{"result", outcome.right_tools() ? "right" : "wrong"}})).Increment();
  }

  void Packed(const CallContext& call, const std::string& agent_id, const v1::PackTasksResponse& reply) {
    const Labels labels = LabelsOf(call, agent_id);
    packs_.Add(labels).Increment(reply.packs_size());
    for (const v1::Pack& pack : reply.packs()) packed_tasks_.Add(labels).Increment(pack.task_ids_size());
  }

  void HandedOver(const CallContext& call, const std::string& agent_id) {
    handoffs_.Add(LabelsOf(call, agent_id)).Increment();
  }

 private:
  // Those that every call adds to. Finding one by its labels is slow.
  struct Series {
    prometheus::Histogram& input_tokens;
    prometheus::Counter& expected_cached;
    prometheus::Counter& folds;
    std::array<std::pair<prometheus::Counter*, prometheus::Gauge*>, v1::Slot_ARRAYSIZE> slots;
  };

  const Series& SeriesOf(const Labels& agent) {
    const absl::MutexLock lock(&mutex_);
    if (const auto known = series_.find(agent); known != series_.end()) return known->second;
    Labels labels = agent;
    Series series{input_tokens_.Add(labels, token_buckets_), expected_cached_.Add(labels), folds_.Add(labels)};
    for (int slot = 0; slot < v1::Slot_ARRAYSIZE; ++slot) {
      labels["slot"] = slot == kSummaries         ? "history_summaries"
                       : slot == v1::SLOT_HISTORY ? "history_raw"
                                                  : EnumWord(v1::Slot_Name(slot), "SLOT_");
      series.slots[slot] = {&slot_tokens_.Add(labels), slot == v1::SLOT_OUTPUT ? nullptr : &slot_ratio_.Add(labels)};
    }
    // An alert sees the first of these only if the series was there before it.
    for (const char* code : {"index_loading", "no_such_collection"}) warnings_.Add(With(agent, {{"code", code}}));
    return series_.emplace(agent, series).first->second;
  }

  // What is decided once a turn.
  void BeganTurn(const Labels& agent, const Assembly& assembly) {
    const v1::AssembleContextResponse& reply = assembly.reply;
    const auto count = [&](Counters& family, const char* label, const std::string& value, int amount) {
      if (amount > 0) family.Add(With(agent, {{label, value}})).Increment(amount);
    };
    count(gate_, "decision", EnumWord(v1::GateDecision_Name(reply.gate()), "GATE_DECISION_"), 1);
    count(guidance_, "kind", "rule", reply.rules_size());
    count(guidance_, "kind", "example", reply.examples_size());
    count(request_tokens_, "stage", "typed", reply.input().original_tokens());
    count(request_tokens_, "stage", "sent", reply.input().sent_tokens());
    for (const int change : reply.input().changes())
      count(input_changes_, "change", EnumWord(v1::InputChange_Name(change), "INPUT_CHANGE_"), 1);
    const v1::OutputOptions& output = assembly.output;
    const auto option = [&](const std::string& name, bool used) { count(outputs_, "option", name, used ? 1 : 0); };
    option(EnumWord(v1::TaskKind_Name(output.kind()), "TASK_KIND_"), output.kind() != v1::TASK_KIND_UNSPECIFIED);
    option("schema", !output.schema_json().empty());
    option("choices", !output.choices().empty());
    option("brief", output.brief());
    option("soft_limit", output.has_soft_limit());
  }

  Labels LabelsOf(const CallContext& call, const std::string& id) {
    return {{"tenant", call.tenant()}, {"agent", id.empty() ? "inline" : agents_(id)}};
  }

  Counters& Counter(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry_);
  }

  prometheus::Registry& registry_;
  const std::vector<double> token_buckets_ = {250, 500, 1000, 2000, 4000, 8000, 16000, 32000, 64000, 128000, 256000};
  Counters& slot_tokens_ = Counter("contextd_slot_tokens_total", "Tokens assembled, by slot. For output, the reserve.");
  prometheus::Family<prometheus::Gauge>& slot_ratio_ = prometheus::BuildGauge()
                                                           .Name("contextd_slot_ratio")
                                                           .Help("Each slot's share of the latest request.")
                                                           .Register(registry_);
  prometheus::Family<prometheus::Histogram>& input_tokens_ =
      prometheus::BuildHistogram().Name("contextd_input_tokens").Help("Input tokens per call.").Register(registry_);
  Counters& expected_cached_ =
      Counter("contextd_prompt_cache_expected_tokens_total", "Input tokens expected to be cached.");
  Counters& reported_cached_ =
      Counter("contextd_prompt_cache_reported_tokens_total", "Cached tokens in reported usage.");
  Counters& reported_input_ = Counter("contextd_reported_input_tokens_total", "Input tokens in reported usage.");
  Counters& reported_written_ =
      Counter("contextd_prompt_cache_written_tokens_total", "Tokens written to the cache in reported usage.");
  Counters& cost_ = Counter("contextd_input_cost_tokens_total", "What reported input cost, in uncached input tokens.");
  Counters& output_ = Counter("contextd_output_tokens_total", "Output tokens in reported usage.");
  Counters& results_ =
      Counter("contextd_tool_result_tokens_total", "Tokens of tool results, as stored and as first sent.");
  Counters& folds_ = Counter("contextd_folds_total", "Requests that followed a fold.");
  Counters& epochs_ = Counter("contextd_epoch_causes_total", "Causes of new epochs.");
  Counters& warnings_ = Counter("contextd_warnings_total", "Warnings in replies.");
  Counters& page_ = Counter("contextd_page_tokens_total", "The retrieved slot's tokens that were a person's page.");
  Counters& gate_ = Counter("contextd_gate_decisions_total", "The intent gate's decisions, one a turn.");
  Counters& answers_ = Counter("contextd_answer_cache_lookups_total", "Turns of agents with an answer cache.");
  Counters& routed_ = Counter("contextd_routed_requests_total", "Requests that offered only part of a catalogue.");
  Counters& guidance_ = Counter("contextd_guidance_sent_total", "Rules and examples given to turns.");
  Counters& request_tokens_ =
      Counter("contextd_request_tokens_total", "Tokens of requests, before and after input options.");
  Counters& input_changes_ = Counter("contextd_input_changes_total", "Requests changed by input options.");
  Counters& outputs_ = Counter("contextd_output_options_total", "Turns that used an output option.");
  Counters& outcomes_ = Counter("contextd_task_outcomes_total", "Tasks, by their reported result.");
  Counters& selections_ = Counter("contextd_tool_selections_total", "Tasks, by whether the right tools were reported.");
  Counters& packs_ = Counter("contextd_packs_total", "Requests made by PackTasks.");
  Counters& packed_tasks_ = Counter("contextd_packed_tasks_total", "Tasks in those requests.");
  Counters& handoffs_ = Counter("contextd_handoffs_total", "Handoffs made from the agent's sessions.");
  const std::function<void(const Labels&, const v1::Savings&)> ledger_ = ObserveLedger(registry_);
  BoundedLabel agents_;
  BoundedLabel tools_;
  absl::Mutex mutex_;
  std::map<Labels, Series> series_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

Observer ObserveAgents(prometheus::Registry& registry) {
  const auto families = std::make_shared<Families>(registry);
  return {.assembled = std::bind_front(&Families::Assembled, families),
          .billed = std::bind_front(&Families::Billed, families),
          .booked = std::bind_front(&Families::Booked, families),
          .concluded = std::bind_front(&Families::Concluded, families),
          .packed = std::bind_front(&Families::Packed, families),
          .handed_over = std::bind_front(&Families::HandedOver, families)};
}

}  // namespace contextd
