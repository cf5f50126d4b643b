#include "service/rpc/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "service/engine/engine.h"

namespace contextd {
namespace {

// Callers choose agent and tool names. Past this many of either, new ones are counted as "other".
constexpr size_t kMostLabelValues = 500;

using Counters = prometheus::Family<prometheus::Counter>;

// "SLOT_SYSTEM" as "system".
std::string LabelOf(absl::string_view name, absl::string_view prefix) {
  return absl::AsciiStrToLower(absl::StripPrefix(name, prefix));
}

class BoundedLabel {
 public:
  std::string operator()(const std::string& value) {
    const absl::MutexLock lock(&mutex_);
    if (seen_.size() < kMostLabelValues) seen_.insert(value);
    return seen_.contains(value) ? value : "other";
  }

 private:
  absl::Mutex mutex_;
  absl::flat_hash_set<std::string> seen_ ABSL_GUARDED_BY(mutex_);
};

// Read at each scrape, so that they are never stale.
class EngineGauges : public prometheus::Collectable {
 public:
  explicit EngineGauges(Engine& engine) : engine_(engine) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    const absl::StatusOr<int64_t> backlog = engine_.worker().Backlog();
    return {Gauge("contextd_index_backlog", "Stored items that await a vector.",
                  backlog.ok() ? static_cast<double>(*backlog) : std::nan("")),
            Gauge("contextd_index_bytes", "Memory held by search indexes.",
                  static_cast<double>(engine_.long_term().bytes())),
            Gauge("contextd_embedder_loaded", "0 when recall runs on keywords alone.", engine_.has_embedder() ? 1 : 0)};
  }

 private:
  static prometheus::MetricFamily Gauge(const char* name, const char* help, double value) {
    prometheus::ClientMetric sample;
    sample.gauge.value = value;
    return {name, help, prometheus::MetricType::Gauge, {sample}};
  }

  Engine& engine_;
};

}  // namespace

class Metrics::Families {
 public:
  absl::StatusOr<int> Serve(const std::string& address, Engine& engine) {
    gauges_ = std::make_shared<EngineGauges>(engine);
    try {
      exposer_ = std::make_unique<prometheus::Exposer>(address);
    } catch (const std::exception&) {
      return absl::UnavailableError(
          absl::StrCat("--metrics_listen: cannot listen on ", address, "; is the port in use?"));
    }
    exposer_->RegisterCollectable(registry_);
    exposer_->RegisterCollectable(gauges_);
    return exposer_->GetListeningPorts().front();
  }

  void StopServing() { exposer_.reset(); }

  void Assembled(const std::string& agent_id, const Assembly& assembly) {
    const v1::AssembleContextResponse& reply = assembly.reply;
    const std::string agent = AgentLabel(agent_id);
    const auto add_slot = [&](const std::string& slot, int tokens) {
      slot_tokens_.Add({{"agent", agent}, {"slot", slot}}).Increment(tokens);
      slot_ratio_.Add({{"agent", agent}, {"slot", slot}})
          .Set(1.0 * tokens / (reply.input_tokens() + reply.output_reserve()));
    };
    for (const v1::SlotUsage& slot : reply.slots()) {
      if (slot.slot() == v1::SLOT_HISTORY) {
        add_slot("history_raw", slot.tokens() - reply.summary_tokens());
        add_slot("history_summaries", reply.summary_tokens());
      } else {
        add_slot(LabelOf(v1::Slot_Name(slot.slot()), "SLOT_"), slot.tokens());
      }
    }
    input_tokens_.Add({{"agent", agent}}, token_buckets_).Observe(reply.input_tokens());
    expected_cached_.Add({{"agent", agent}}).Increment(reply.expected_cached_tokens());
    full_history_.Add({{"agent", agent}}).Increment(static_cast<double>(reply.full_history_tokens()));
    saved_.Add({{"agent", agent}})
        .Increment(std::max(0.0, static_cast<double>(reply.full_history_tokens() - reply.input_tokens())));
    folds_.Add({{"agent", agent}})
        .Increment(static_cast<double>(std::ranges::count(reply.epoch_causes(), v1::EPOCH_CAUSE_FOLD)));
    for (const int cause : reply.epoch_causes()) {
      epochs_.Add({{"agent", agent}, {"cause", LabelOf(v1::EpochCause_Name(cause), "EPOCH_CAUSE_")}}).Increment();
    }
    for (const v1::Warning& warning : reply.warnings()) {
      warnings_.Add({{"agent", agent}, {"code", LabelOf(v1::WarningCode_Name(warning.code()), "WARNING_CODE_")}})
          .Increment();
    }
    if (assembly.gated) {
      gate_.Add({{"agent", agent}, {"decision", LabelOf(v1::GateDecision_Name(reply.gate()), "GATE_DECISION_")}})
          .Increment();
    }
    if (reply.answer_cache() != v1::ANSWER_CACHE_RESULT_UNSPECIFIED) {
      const std::string result = LabelOf(v1::AnswerCacheResult_Name(reply.answer_cache()), "ANSWER_CACHE_RESULT_");
      answers_.Add({{"agent", agent}, {"result", result}}).Increment();
    }
    for (const v1::Omission& omission : reply.omissions()) {
      if (omission.reason() == v1::OMISSION_REASON_TOOL_NOT_ROUTED) routed_.Add({{"agent", agent}}).Increment();
    }
    for (const ResultSize& result : assembly.new_results) {
      const std::string tool = tools_(result.tool);
      results_.Add({{"agent", agent}, {"tool", tool}, {"stage", "stored"}}).Increment(result.stored_tokens);
      results_.Add({{"agent", agent}, {"tool", tool}, {"stage", "sent"}}).Increment(result.sent_tokens);
    }
  }

  void Billed(const std::string& agent_id, const v1::Usage& usage) {
    const prometheus::Labels labels = {{"agent", AgentLabel(agent_id)}};
    reported_input_.Add(labels).Increment(usage.input_tokens());
    reported_cached_.Add(labels).Increment(usage.cached_input_tokens());
    output_.Add(labels).Increment(usage.output_tokens());
  }

  void Rpc(const std::string& method, absl::StatusCode code, absl::Duration time) {
    rpcs_.Add({{"method", method}, {"code", absl::StatusCodeToString(code)}}).Increment();
    rpc_seconds_.Add({{"method", method}}, second_buckets_).Observe(absl::ToDoubleSeconds(time));
  }

 private:
  std::string AgentLabel(const std::string& id) { return id.empty() ? "inline" : agents_(id); }

  Counters& Counter(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*registry_);
  }
  prometheus::Family<prometheus::Histogram>& Histogram(const char* name, const char* help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(*registry_);
  }

  std::shared_ptr<prometheus::Registry> registry_ = std::make_shared<prometheus::Registry>();
  const std::vector<double> token_buckets_ = {250, 500, 1000, 2000, 4000, 8000, 16000, 32000, 64000, 128000, 256000};
  const std::vector<double> second_buckets_ = {0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01,
                                               0.025,   0.05,   0.1,   0.25,   1,     5};
  Counters& slot_tokens_ = Counter("contextd_slot_tokens_total", "Tokens assembled, by slot. For output, the reserve.");
  prometheus::Family<prometheus::Gauge>& slot_ratio_ =
      prometheus::BuildGauge()
          .Name("contextd_slot_ratio")
          .Help("Each slot's share of the latest request and its reserve.")
          .Register(*registry_);
  prometheus::Family<prometheus::Histogram>& input_tokens_ =
      Histogram("contextd_input_tokens", "Input tokens per call.");
  Counters& expected_cached_ =
      Counter("contextd_prompt_cache_expected_tokens_total", "Input tokens expected to be cached.");
  Counters& reported_cached_ =
      Counter("contextd_prompt_cache_reported_tokens_total", "Cached tokens in reported usage.");
  Counters& reported_input_ = Counter("contextd_reported_input_tokens_total", "Input tokens in reported usage.");
  Counters& output_ = Counter("contextd_output_tokens_total", "Output tokens in reported usage.");
  Counters& full_history_ =
      Counter("contextd_full_history_tokens_total", "Tokens that sending everything would have taken.");
  Counters& saved_ =
      Counter("contextd_saved_tokens_total", "Tokens by which calls were smaller than sending everything.");
  Counters& results_ =
      Counter("contextd_tool_result_tokens_total", "Tokens of tool results, as stored and as first sent.");
  Counters& folds_ = Counter("contextd_folds_total", "Requests that followed a fold.");
  Counters& epochs_ = Counter("contextd_epoch_causes_total", "Causes of new epochs.");
  Counters& warnings_ = Counter("contextd_warnings_total", "Warnings in replies.");
  Counters& gate_ = Counter("contextd_gate_decisions_total", "The intent gate's decisions, one a turn.");
  Counters& answers_ = Counter("contextd_answer_cache_lookups_total", "Turns of agents with an answer cache.");
  Counters& routed_ = Counter("contextd_routed_requests_total", "Requests that offered only part of a catalogue.");
  Counters& rpcs_ = Counter("contextd_rpc_requests_total", "Calls, by gRPC status code.");
  prometheus::Family<prometheus::Histogram>& rpc_seconds_ =
      Histogram("contextd_rpc_duration_seconds", "Time in the handler, failures included.");
  BoundedLabel agents_;
  BoundedLabel tools_;
  std::shared_ptr<EngineGauges> gauges_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {}
Metrics::~Metrics() = default;

absl::StatusOr<int> Metrics::Serve(const std::string& address, Engine& engine) {
  return families_->Serve(address, engine);
}
void Metrics::StopServing() { families_->StopServing(); }

Observer Metrics::observer() {
  return {.assembled = std::bind_front(&Families::Assembled, families_.get()),
          .billed = std::bind_front(&Families::Billed, families_.get())};
}

void Metrics::RecordRpc(const std::string& method, absl::StatusCode code, absl::Duration time) {
  families_->Rpc(method, code, time);
}

}  // namespace contextd
