#include "service/rpc/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <cmath>

#include "service/engine/engine.h"
#include "service/rpc/agent_metrics.h"

namespace contextd {
namespace {

// Read at each scrape, so that they are never stale.
class EngineGauges : public prometheus::Collectable {
 public:
  explicit EngineGauges(Engine& engine) : engine_(engine) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    const absl::StatusOr<int64_t> backlog = engine_.worker().Backlog();
    std::vector<prometheus::MetricFamily> families = {
        Gauge("contextd_index_backlog", "Stored items that await a vector.",
              backlog.ok() ? static_cast<double>(*backlog) : std::nan("")),
        Gauge("contextd_index_bytes", "Memory held by search indexes.",
              static_cast<double>(engine_.long_term().bytes())),
        Gauge("contextd_embedder_loaded", "0 when recall runs on keywords alone.", engine_.models().embedder ? 1 : 0)};
    if (ChatWorker* worker = engine_.chat_worker()) {
      const absl::StatusOr<int64_t> jobs = worker->Backlog();
      families.push_back(Gauge("contextd_chat_backlog", "Summaries and runs of messages that await the chat server.",
                               jobs.ok() ? static_cast<double>(*jobs) : std::nan("")));
    }
    prometheus::MetricFamily requests{"contextd_model_server_requests_total", "Requests to model servers, by result.",
                                      prometheus::MetricType::Counter};
    prometheus::MetricFamily seconds{"contextd_model_server_seconds_total", "Time spent waiting for model servers.",
                                     prometheus::MetricType::Counter};
    for (const std::unique_ptr<ModelServer>& server : engine_.models().servers) {
      const ModelServer::Tally tally = server->tally();
      for (const auto& [result, count] : tally.requests)
        requests.metric.push_back(
            {.label = {{"result", result}, {"server", server->name()}}, .counter = {static_cast<double>(count)}});
      seconds.metric.push_back({.label = {{"server", server->name()}}, .counter = {absl::ToDoubleSeconds(tally.time)}});
    }
    if (!seconds.metric.empty()) families.insert(families.end(), {requests, seconds});
    return families;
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

  Observer observer() const { return observer_; }

  void Rpc(const std::string& method, absl::StatusCode code, absl::Duration time) {
    rpcs_.Add({{"method", method}, {"code", absl::StatusCodeToString(code)}}).Increment();
    rpc_seconds_.Add({{"method", method}}, second_buckets_).Observe(absl::ToDoubleSeconds(time));
  }

 private:
  std::shared_ptr<prometheus::Registry> registry_ = std::make_shared<prometheus::Registry>();
  const Observer observer_ = ObserveAgents(*registry_);
  const std::vector<double> second_buckets_ = {0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01,
                                               0.025,   0.05,   0.1,   0.25,   1,     5};
  prometheus::Family<prometheus::Counter>& rpcs_ = prometheus::BuildCounter()
                                                       .Name("contextd_rpc_requests_total")
                                                       .Help("Calls, by gRPC status code.")
                                                       .Register(*registry_);
  prometheus::Family<prometheus::Histogram>& rpc_seconds_ = prometheus::BuildHistogram()
                                                                .Name("contextd_rpc_duration_seconds")
                                                                .Help("Time in the handler, failures included.")
                                                                .Register(*registry_);
  std::shared_ptr<EngineGauges> gauges_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {}
Metrics::~Metrics() = default;

absl::StatusOr<int> Metrics::Serve(const std::string& address, Engine& engine) {
  return families_->Serve(address, engine);
}
void Metrics::StopServing() { families_->StopServing(); }

Observer Metrics::observer() { return families_->observer(); }

void Metrics::RecordRpc(const std::string& method, absl::StatusCode code, absl::Duration time) {
  families_->Rpc(method, code, time);
}

}  // namespace contextd
