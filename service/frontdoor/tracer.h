#pragma once

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/http.h"
#include "base/trace.h"

namespace contextd {

// Sends traces to an OpenTelemetry receiver, as OTLP over HTTP in JSON. No call waits for it: what the receiver cannot
// take is dropped. Thread-safe.
class Tracer {
 public:
  // With an empty `endpoint`, nothing is traced.
  static absl::StatusOr<std::unique_ptr<Tracer>> Create(const std::string& endpoint, std::string key);
  // Sends what is waiting. Every trace must have gone.
  ~Tracer();

  // It is sent when its last holder lets go. Null if there is no receiver, or if the W3C header `traceparent` says that
  // the caller is not sampling.
  std::shared_ptr<Trace> Begin(std::string name, absl::string_view traceparent);

 private:
  class Spans;

  void Queue(std::string spans);
  void Run();

  std::unique_ptr<HttpClient> http_;
  std::string key_;
  absl::Mutex mutex_;
  // Each has one call's spans, with commas between them.
  std::vector<std::string> waiting_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace contextd
