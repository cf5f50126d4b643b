#include "retrieval/models/model_server.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status.h"

namespace contextd {
namespace {

constexpr int kAttempts = 3;
constexpr absl::Duration kBackgroundTimeout = absl::Minutes(2);
constexpr absl::Duration kFirstPause = absl::Milliseconds(250);
constexpr absl::Duration kLongestPause = absl::Minutes(1);
// So that a server that hangs costs one call its wait this often, and not every call.
constexpr absl::Duration kLeftAlone = absl::Seconds(5);

// Those that some models refuse. See Blames.
constexpr auto kDoubtfulParameters = std::to_array<absl::string_view>({"temperature", "max_completion_tokens"});

// The body is left out: it may quote the key or a user's text.
absl::Status StatusOf(int http) {
  if (http >= 200 && http < 300) return absl::OkStatus();
  const std::string text = absl::StrCat("HTTP ", http);
  if (http == 400 || http == 413 || http == 422) return Invalid(text);
  if (http == 500) return absl::InternalError(text);
  if (http == 408 || http == 409 || http == 429 || http > 501) return absl::UnavailableError(text);
  return absl::FailedPreconditionError(text +
                                       (http == 401 || http == 403 ? "; check its key" : "; check its URL and model"));
}

bool MayPass(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsInternal(status) || absl::IsDeadlineExceeded(status);
}

const char* ResultOf(const absl::Status& status) {
  if (status.ok()) return "ok";
  if (absl::IsDeadlineExceeded(status)) return "timeout";
  if (absl::IsDataLoss(status)) return "invalid";
  if (absl::IsCancelled(status)) return "skipped";
  return MayPass(status) ? "unavailable" : "refused";
}

}  // namespace

absl::StatusOr<std::unique_ptr<ModelServer>> ModelServer::Create(std::string name, absl::string_view path,
                                                                 ModelServerOptions options) {
  if (options.url.empty()) return nullptr;
  auto server = std::make_unique<ModelServer>();
  ASSIGN_OR_RETURN(server->http_, Within(absl::StrCat("--", name, "_url"), HttpClient::Create(options.url, path)));
  server->name_ = std::move(name);
  server->options_ = std::move(options);
  RETURN_IF_ERROR(server->Key().status());
  return server;
}

absl::StatusOr<std::string> ModelServer::Key() const {
  std::string key = options_.key;
  if (!options_.key_file.empty()) {
    const absl::StatusOr<std::string> read = ReadTextFile(options_.key_file);
    if (!read.ok())
      return absl::FailedPreconditionError(absl::StrCat("--", name_, "_key_file: ", read.status().message()));
    key = *read;
  }
  absl::StripAsciiWhitespace(&key);
  if (std::ranges::all_of(key, absl::ascii_isgraph)) return key;
  return absl::FailedPreconditionError(absl::StrCat("the ", name_, " key must be one word of ASCII"));
}

ModelServer::Tally ModelServer::tally() const {
  const absl::MutexLock lock(&mutex_);
  return tally_;
}

absl::Status ModelServer::Exchange(const CallContext& call, const std::string& body, absl::Duration timeout,
                                   Reader read, absl::Duration& retry_after) const {
  const auto cancelled = [&] { return stopped_.HasBeenNotified() || call.cancelled(); };
  ASSIGN_OR_RETURN(const std::string key, Key());
  ASSIGN_OR_RETURN(const HttpClient::Reply reply, http_->Post(body, key, timeout, cancelled));
  retry_after = reply.retry_after.value_or(retry_after);
  if (absl::Status status = StatusOf(reply.status); !status.ok()) {
    for (const absl::string_view name : kDoubtfulParameters) {
      if (absl::IsInvalidArgument(status) && absl::StrContains(reply.body, name)) status.SetPayload(name, absl::Cord());
    }
    return status;
  }
  const absl::StatusOr<Json> json = Json::Parse(reply.body);
  const absl::Status status = json.ok() ? read(*json) : json.status();
  return status.ok() ? status : absl::DataLossError(absl::StrCat("a wrong reply: ", status.message()));
}

absl::Status ModelServer::Try(const CallContext& call, const std::string& body, absl::Duration timeout, Reader read,
                              absl::Duration& retry_after) const {
  const absl::Time start = absl::Now();
  absl::Status status = Exchange(call, body, timeout, read, retry_after);
  const absl::MutexLock lock(&mutex_);
  ++tally_.requests[ResultOf(status)];
  tally_.time += absl::Now() - start;
  return status;
}

absl::Status ModelServer::PostInCall(CallContext& call, const std::string& body, Reader read) const {
  const absl::Time start = absl::Now();
  const absl::Duration allowed = absl::Milliseconds(options_.wait_ms);
  // Half of the caller's time is kept for doing without.
  const absl::Duration timeout = std::min(allowed - call.waited[name_], (call.deadline() - start) / 2);
  {
    const absl::MutexLock lock(&mutex_);
    if (const bool resting = !failure_.ok() && start < next_try_; resting || timeout < absl::Milliseconds(1)) {
      ++tally_.requests["skipped"];
      return absl::UnavailableError(resting ? absl::StrCat("not asked, after: ", failure_.message())
                                            : "not asked: the call has no time left for it");
    }
    next_try_ = start + timeout;  // While it is failing, one call at a time finds out.
  }
  absl::Duration retry_after;
  absl::Status status = Try(call, body, timeout, read, retry_after);
  call.waited[name_] += absl::Now() - start;
  // One caller's short deadline says nothing about the server.
  if (absl::IsCancelled(status) || (absl::IsDeadlineExceeded(status) && call.waited[name_] < allowed / 2))
    return status;
  const absl::MutexLock lock(&mutex_);
  failure_ = absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ? status : absl::OkStatus();
  next_try_ = absl::Now() + std::clamp(retry_after, kLeftAlone, kLongestPause);
  return status;
}

absl::Status ModelServer::Post(CallContext& call, Json body, Reader read) const {
  if (!options_.model.empty()) body.Add("model", Json::String(options_.model));
  const std::string text = body.Dump();
  if (!call.in_background()) {
    absl::Status status = PostInCall(call, text, read);
    // A caller may put a refused request another way.
    if (status.ok() && call.warnings.contains(name_) && call.warnings[name_].starts_with("HTTP 4"))
      call.warnings.erase(name_);
    if (!status.ok()) call.warnings.try_emplace(name_, status.message());
    return status;
  }
  for (int attempt = 1;; ++attempt) {
    absl::Duration pause = kFirstPause * (1 << (attempt - 1));
    absl::Status status = Try(call, text, kBackgroundTimeout, read, pause);
    if (!MayPass(status) || attempt == kAttempts ||
        stopped_.WaitForNotificationWithTimeout(std::min(pause, kLongestPause))) {
      absl::Status named = Within(absl::StrCat("the ", name_, " server"), status);
      status.ForEachPayload([&](absl::string_view name, const absl::Cord& value) { named.SetPayload(name, value); });
      return named;
    }
  }
}

}  // namespace contextd
