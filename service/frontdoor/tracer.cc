#include "service/frontdoor/tracer.h"

#include <spdlog/spdlog.h>

#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/fingerprint.h"
#include "base/json.h"
#include "base/status.h"
#include "base/unicode.h"
#include "re2/re2.h"

namespace contextd {
namespace {

constexpr size_t kMostWaiting = 4000;
constexpr size_t kMostSteps = 128;
constexpr size_t kLongestValue = 256;
constexpr absl::Duration kBetweenBatches = absl::Seconds(1);
constexpr absl::Duration kTimeout = absl::Seconds(3);
// OTLP's numbers.
constexpr int kInternalSpan = 1;
constexpr int kServerSpan = 2;
constexpr int kFailed = 2;

std::string NewId() { return absl::StrFormat("%016x", static_cast<uint64_t>(RandomStamp())); }

std::string Attribute(absl::string_view name, Trace::Value value) {
  const auto* text = std::get_if<absl::string_view>(&value);
  return absl::StrFormat(
      R"({"key":"%s","value":{"%s":%s}})", name, text != nullptr ? "stringValue" : "intValue",
      Quoted(text != nullptr ? std::string(Prefix(*text, kLongestValue)) : absl::StrCat(std::get<int64_t>(value))));
}

}  // namespace

class Tracer::Spans : public Trace {
 public:
  Spans(Tracer& tracer, std::string name, std::string trace, std::string parent)
      : tracer_(tracer), name_(std::move(name)), trace_(std::move(trace)), parent_(std::move(parent)) {}

  ~Spans() override {
    const auto value = [](std::string* out, const auto& entry) { out->append(entry.second); };
    spans_.push_back(absl::StrFormat(R"({%s,"attributes":[%s],"status":{"code":%d}})",
                                     Fields(name_, id_, parent_, kServerSpan, start_, end_),
                                     absl::StrJoin(attributes_, ",", value), failed_ ? kFailed : 0));
    tracer_.Queue(absl::StrJoin(spans_, ","));
  }

  void Note(const char* name, Value value) override {
    const absl::MutexLock lock(&mutex_);
    attributes_[name] = Attribute(name, value);
  }

  void EndStep(const char* name, absl::Time start) override {
    const absl::MutexLock lock(&mutex_);
    if (spans_.size() < kMostSteps)
      spans_.push_back(absl::StrCat("{", Fields(name, NewId(), id_, kInternalSpan, start, absl::Now()), "}"));
  }

  // The status's message is left out: it may quote the request.
  void End(absl::StatusCode code) override {
    if (code != absl::StatusCode::kOk) Note("error.type", absl::StatusCodeToString(code));
    const absl::MutexLock lock(&mutex_);
    failed_ = code != absl::StatusCode::kOk;
    end_ = absl::Now();
  }

 private:
  std::string Fields(absl::string_view name, const std::string& id, const std::string& parent, int kind,
                     absl::Time start, absl::Time end) const {
    return absl::StrFormat(R"("traceId":"%s","spanId":"%s","parentSpanId":"%s","name":%s,"kind":%d,)"
                           R"("startTimeUnixNano":"%d","endTimeUnixNano":"%d")",
                           trace_, id, parent, Quoted(name), kind, absl::ToUnixNanos(start), absl::ToUnixNanos(end));
  }

  Tracer& tracer_;
  const std::string name_;
  const std::string trace_;
  const std::string parent_;
  const std::string id_ = NewId();
  const absl::Time start_ = absl::Now();
  // It guards the rest.
  absl::Mutex mutex_;
  absl::Time end_ = start_;
  bool failed_ = false;
  std::map<std::string, std::string> attributes_;
  std::vector<std::string> spans_;
};

absl::StatusOr<std::unique_ptr<Tracer>> Tracer::Create(const std::string& endpoint, std::string key) {
  auto tracer = std::make_unique<Tracer>();
  if (endpoint.empty()) return tracer;
  ASSIGN_OR_RETURN(tracer->http_, Within("--otlp_endpoint", HttpClient::Create(endpoint, "/v1/traces")));
  tracer->key_ = std::move(key);
  tracer->thread_ = std::jthread(&Tracer::Run, tracer.get());
  return tracer;
}

Tracer::~Tracer() {
  const absl::MutexLock lock(&mutex_);
  stopping_ = true;
}

std::shared_ptr<Trace> Tracer::Begin(std::string name, absl::string_view traceparent) {
  if (!http_) return nullptr;
  static const LazyRE2 kHeader = {"[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})(?:-.*)?"};
  std::string trace;
  std::string parent;
  unsigned flags = 0;
  const bool joins = RE2::FullMatch(std::string(traceparent), *kHeader, &trace, &parent, RE2::Hex(&flags)) &&
                     trace.find_first_not_of('0') != std::string::npos;
  if (!joins) return std::make_shared<Spans>(*this, std::move(name), NewId() + NewId(), "");
  return (flags & 1) != 0 ? std::make_shared<Spans>(*this, std::move(name), trace, parent) : nullptr;
}

void Tracer::Queue(std::string spans) {
  const absl::MutexLock lock(&mutex_);
  if (waiting_.size() < kMostWaiting) waiting_.push_back(std::move(spans));
}

void Tracer::Run() {
  absl::Status last;
  for (bool stopping = false; !stopping;) {
    std::vector<std::string> batch;
    {
      const absl::MutexLock lock(&mutex_);
      stopping = mutex_.AwaitWithTimeout(absl::Condition(&stopping_), kBetweenBatches);
      batch.swap(waiting_);
    }
    if (batch.empty()) continue;
    const std::string body = absl::StrFormat(
        R"({"resourceSpans":[{"resource":{"attributes":[%s,%s]},"scopeSpans":[{"scope":{"name":"contextd"},"spans":[%s]}]}]})",
        Attribute("service.name", "contextd"), Attribute("service.version", CONTEXTD_VERSION),
        absl::StrJoin(batch, ","));
    const absl::StatusOr<HttpClient::Reply> reply = http_->Post(body, key_, kTimeout, [] { return false; });
    const absl::Status status = reply.ok() && reply->status / 100 != 2
                                    ? absl::UnavailableError(absl::StrCat("HTTP ", reply->status))
                                    : reply.status();
    if (std::exchange(last, status) != status && !status.ok())
      spdlog::warn(R"("event":"traces_dropped","error":{})", Quoted(status.message()));
  }
}

}  // namespace contextd
