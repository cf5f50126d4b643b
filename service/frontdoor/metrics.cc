#include "service/frontdoor/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <cmath>

#include "base/call_context.h"
#include "service/engine/engine.h"
#include "service/frontdoor/agent_metrics.h"
#include "service/frontdoor/bounded_label.h"

namespace contextd {
namespace {

// Read at each scrape, so that they are never stale.
class EngineGauges : public prometheus::Collectable {
 public:
  explicit EngineGauges(Engine& engine) : engine_(engine) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    // A scrape is needed most when the store is down.
    const CallContext briefly = CallContext::WithTimeout(absl::Seconds(2));
    const absl::StatusOr<int64_t> backlog = engine_.worker().Backlog(briefly);
    std::vector<prometheus::MetricFamily> families = {
        Gauge("contextd_index_backlog", "Stored items that await a vector.",
              backlog.ok() ? static_cast<double>(*backlog) : std::nan("")),
        Gauge("contextd_index_bytes", "Memory held by search indexes.",
              static_cast<double>(engine_.long_term().bytes())),
        Gauge("contextd_embedder_loaded", "0 when recall runs on keywords alone.", engine_.models().embedder ? 1 : 0)};
    if (ChatWorker* worker = engine_.chat_worker()) {
      const absl::StatusOr<int64_t> jobs = worker->Backlog(briefly);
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

struct Metrics::Families {
  using Counters = prometheus::Family<prometheus::Counter>;
  using Gauges = prometheus::Family<prometheus::Gauge>;
  using Histograms = prometheus::Family<prometheus::Histogram>;

  Gauges& Gauge(const char* name, const char* help) const {
    return prometheus::BuildGauge().Name(name).Help(help).Register(*registry);
  }

  const std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  const Observer observer = ObserveAgents(*registry);
  const std::vector<double> seconds = {0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                       0.25,    0.5,    1,     2,      3,     5,    10,    30};
  Counters& rpcs = prometheus::BuildCounter()
                       .Name("contextd_rpc_requests_total")
                       .Help("Calls, by gRPC status code.")
                       .Register(*registry);
  Histograms& rpc_seconds = prometheus::BuildHistogram()
                                .Name("contextd_rpc_duration_seconds")
                                .Help("Time in the handler, failures included.")
                                .Register(*registry);
  Counters& assemblies = prometheus::BuildCounter()
                             .Name("contextd_assemble_requests_total")
                             .Help("Assemblies, for AssembleContext and the proxy, by status code.")
                             .Register(*registry);
  Histograms& assembly_seconds = prometheus::BuildHistogram()
                                     .Name("contextd_assemble_duration_seconds")
                                     .Help("Time in those assemblies.")
                                     .Register(*registry);
  Counters& refusals = prometheus::BuildCounter()
                           .Name("contextd_refused_calls_total")
                           .Help("Calls refused at a limit.")
                           .Register(*registry);
  Counters& refused_keys = prometheus::BuildCounter()
                               .Name("contextd_refused_keys_total")
                               .Help("Calls refused for a key that is unknown, or whose role does not allow them.")
                               .Register(*registry);
  Counters& proxy_calls = prometheus::BuildCounter()
                              .Name("contextd_proxy_requests_total")
                              .Help("Proxy calls, by which body went out.")
                              .Register(*registry);
  Counters& fallbacks = prometheus::BuildCounter()
                            .Name("contextd_proxy_fallbacks_total")
                            .Help("Proxy calls that did not go out as assembled, because something failed.")
                            .Register(*registry);
  Histograms& added_seconds = prometheus::BuildHistogram()
                                  .Name("contextd_proxy_added_seconds")
                                  .Help("Time from a proxy call's arrival to its going out.")
                                  .Register(*registry);
  Gauges& open_streams = Gauge("contextd_proxy_open_streams", "Proxy calls that are under way.");
  Gauges& storage = Gauge("contextd_tenant_storage_bytes", "What a tenant with a storage limit has stored.");
  Gauges& store_up = Gauge("contextd_store_up", "0 while the store does not answer.");
  Gauges& keys_valid =
      Gauge("contextd_keys_file_valid", "0 while the keys file cannot be loaded, and an older one is in force.");
  BoundedLabel agents;
  std::shared_ptr<EngineGauges> gauges;
  std::unique_ptr<prometheus::Exposer> exposer;
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {
  // An alert sees the first failure only if the series was there before it.
  families_->fallbacks.Add({{"reason", "check"}});
  for (const char* reason : {"unknown", "role"}) families_->refused_keys.Add({{"reason", reason}});
}
Metrics::~Metrics() = default;

absl::StatusOr<int> Metrics::Serve(const std::string& address, Engine& engine) {
  families_->gauges = std::make_shared<EngineGauges>(engine);
  try {
    families_->exposer = std::make_unique<prometheus::Exposer>(address);
  } catch (const std::exception&) {
    return absl::UnavailableError(
        absl::StrCat("--metrics_listen: cannot listen on ", address, "; is the port in use?"));
  }
  families_->exposer->RegisterCollectable(families_->registry);
  families_->exposer->RegisterCollectable(families_->gauges);
  return families_->exposer->GetListeningPorts().front();
}

void Metrics::StopServing() { families_->exposer.reset(); }

Observer Metrics::observer() { return families_->observer; }

void Metrics::RecordRpc(const std::string& method, absl::StatusCode code, absl::Duration time) {
  families_->rpcs.Add({{"method", method}, {"code", absl::StatusCodeToString(code)}}).Increment();
  families_->rpc_seconds.Add({{"method", method}}, families_->seconds).Observe(absl::ToDoubleSeconds(time));
  if (code == absl::StatusCode::kUnauthenticated) families_->refused_keys.Add({{"reason", "unknown"}}).Increment();
  if (code == absl::StatusCode::kPermissionDenied) families_->refused_keys.Add({{"reason", "role"}}).Increment();
}

void Metrics::RecordAssembly(const std::string& tenant, const std::string& agent_id, absl::StatusCode code,
                             absl::Duration time) {
  const std::string agent = agent_id.empty()                      ? "inline"
                            : code == absl::StatusCode::kNotFound ? "other"
                                                                  : families_->agents(agent_id);
  families_->assemblies.Add({{"tenant", tenant}, {"agent", agent}, {"code", absl::StatusCodeToString(code)}})
      .Increment();
  families_->assembly_seconds.Add({{"tenant", tenant}, {"agent", agent}}, families_->seconds)
      .Observe(absl::ToDoubleSeconds(time));
}

void Metrics::RecordRefusal(const std::string& tenant, const char* reason) {
  families_->refusals.Add({{"tenant", tenant}, {"reason", reason}}).Increment();
}

void Metrics::RecordProxyCall(const std::string& upstream, const char* sent, absl::Duration added) {
  families_->proxy_calls.Add({{"upstream", upstream}, {"sent", sent}}).Increment();
  families_->added_seconds.Add({}, families_->seconds).Observe(absl::ToDoubleSeconds(added));
}

void Metrics::RecordFallback(const char* reason) { families_->fallbacks.Add({{"reason", reason}}).Increment(); }
void Metrics::SetOpenStreams(int count) { families_->open_streams.Add({}).Set(count); }

void Metrics::SetStorage(const std::string& tenant, int64_t bytes) {
  families_->storage.Add({{"tenant", tenant}}).Set(static_cast<double>(bytes));
}

void Metrics::SetStoreUp(bool up) { families_->store_up.Add({}).Set(up ? 1 : 0); }
void Metrics::SetKeysFileValid(bool valid) { families_->keys_valid.Add({}).Set(valid ? 1 : 0); }

}  // namespace contextd
