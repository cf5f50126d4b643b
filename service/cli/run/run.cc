#include "service/cli/run/run.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/fingerprint.h"
#include "base/socket_owner.h"
#include "base/status.h"
#include "contextd/v1/calls.pb.h"
#include "re2/re2.h"
#include "service/cli/bundle.h"
#include "service/cli/local.h"
#include "service/cli/run/child.h"
#include "service/http/proxy/routes.h"

namespace contextd {
namespace {

// The proxy that a run uses.
struct Proxy {
  std::unique_ptr<Local> local;
  std::string http_url;
  std::string run = absl::StrCat(absl::Hex(RandomStamp(), absl::kZeroPad16));
  // The URL that stands for each origin.
  std::map<std::string, std::string> urls;
};

absl::StatusOr<std::string> HttpUrlOf(const Local& local) {
  ASSIGN_OR_RETURN(const auto server, local.client().Call<v1::DescribeServerResponse>(v1::DescribeServerRequest()));
  return server.http_url();
}

// A provider's key must not go to whoever happens to listen on the usual port.
bool IsOursOrTheSystems(const std::string& http_url) {
  constexpr uid_t kFirstPerson = 1000;
  constexpr uid_t kFirstService = 61184;  // systemd draws a service's user from here.
  constexpr uid_t kLastService = 65519;
  int port = 0;
  if (!RE2::FullMatch(http_url, R"(http://(?:127\.0\.0\.1|localhost):(\d+))", &port)) return false;
  const std::optional<uid_t> owner = SocketOwner(port, 0);
  return owner && (*owner == getuid() || *owner < kFirstPerson || (*owner >= kFirstService && *owner <= kLastService));
}

const Upstream* MakerAt(const std::string& origin) {
  const auto* const found = std::ranges::find(kMakers, origin, &Upstream::url);
  return found != kMakers.end() ? found : nullptr;
}

// Unset unless it answers without a key, and has each of the origins as an upstream.
std::optional<Proxy> RunningProxy(const RunOptions& options, const std::vector<std::string>& origins) {
  const HttpOptions& http = options.own.http;
  if (options.own_server || http.holdout > 0 || http.shadow || !options.own.door.engine.catalog_file.empty() ||
      !std::ranges::all_of(origins, MakerAt))
    return std::nullopt;
  Proxy proxy{Local::Open({options.server.address.empty() ? kUsualServer : options.server.address}).value_or(nullptr)};
  if (proxy.local) proxy.http_url = HttpUrlOf(*proxy.local).value_or("");
  if (proxy.http_url.empty() || (options.server.address.empty() && !IsOursOrTheSystems(proxy.http_url)))
    return std::nullopt;
  for (const std::string& origin : origins)
    proxy.urls[origin] = absl::StrCat(proxy.http_url, "/", MakerAt(origin)->name, "~", proxy.run);
  return proxy;
}

absl::StatusOr<Proxy> OwnProxy(ServerOptions options, const std::vector<std::string>& origins) {
  options.http.listen = "127.0.0.1:0";
  options.http.only_proxy = true;
  options.http.drain_seconds = 1;
  Proxy proxy;
  for (const std::string& origin : origins) {
    const Upstream* maker = MakerAt(origin);
    proxy.urls[origin] = maker != nullptr ? std::string(maker->name) : absl::StrCat("chained", proxy.urls.size());
    if (maker == nullptr) options.http.upstreams.push_back(absl::StrCat(proxy.urls[origin], "=", origin));
  }
  ASSIGN_OR_RETURN(proxy.local, Local::OpenPrivate(std::move(options)));
  ASSIGN_OR_RETURN(proxy.http_url, HttpUrlOf(*proxy.local));
  for (auto& [origin, url] : proxy.urls) url = absl::StrCat(proxy.http_url, "/", url, "~", proxy.run);
  return proxy;
}

std::string Count(int64_t count, absl::string_view noun) {
  return absl::StrCat(Grouped(count), " ", noun, count == 1 ? "" : "s");
}

// A reply is stored just after it has been passed on.
absl::StatusOr<v1::GetOverviewResponse> Settled(const Proxy& proxy) {
  constexpr absl::Duration kPause = absl::Milliseconds(50);
  constexpr int kMostPauses = 10;
  v1::GetOverviewRequest request;
  request.set_run(proxy.run);
  for (int pauses = 0;; ++pauses) {
    ASSIGN_OR_RETURN(auto overview, proxy.local->client().Call<v1::GetOverviewResponse>(request));
    if (overview.totals().billed_calls() >= overview.totals().calls() || pauses == kMostPauses) return overview;
    absl::SleepFor(kPause);
  }
}

absl::StatusOr<std::string> Receipt(const Proxy& proxy, const Launcher& launcher) {
  ASSIGN_OR_RETURN(const v1::GetOverviewResponse overview, Settled(proxy));
  const v1::CallTotals& totals = overview.totals();
  const int64_t failed = proxy.local->is_private() ? overview.failed_assemblies() : 0;
  if (totals.calls() + failed == 0)
    return absl::StrCat("contextd: no model call was recorded. ", launcher.hint(), "\n");
  Local::NoteLastRun(proxy.local->is_private());
  std::string text = absl::StrCat("contextd: ", Count(totals.calls() + failed, "call"), ", ",
                                  Count(totals.folds(), "fold"), ", ", Count(totals.second_reads(), "second read"),
                                  ", ", Count(totals.fallbacks() + failed, "fallback"), "\n");
  absl::StrAppend(&text, "  input   ", Grouped(totals.tokens()), " tokens, and about ",
                  Grouped(totals.tokens_without()), " without contextd\n");
  if (totals.dollars_without() > 0)
    absl::StrAppendFormat(&text, "  cost    $%.4f for input at list prices, and about $%.4f without\n",
                          totals.dollars(), totals.dollars_without());
  if (const int64_t unbilled = totals.calls() - totals.billed_calls(); unbilled > 0)
    absl::StrAppend(&text, "          estimated for ", Count(unbilled, "call"), " without a bill\n");
  if (totals.unpriced_calls() > 0)
    absl::StrAppend(&text, "          leaves out ", Count(totals.unpriced_calls(), "call"), " without a known price\n");
  if (overview.dearest().empty()) return text;
  const v1::SessionInfo& main = overview.dearest(0);
  if (main.group() == v1::HOLDOUT_GROUP_HELD_OUT)
    text += "          this session was held out, so nothing was changed\n";
  return absl::StrCat(
      text, "  look    ",
      proxy.local->is_private() ? "contextd inspect" : SessionUrl(proxy.http_url, main.user_id(), main.session_id()),
      "\n");
}

// Returns the program's status, or why it was not started.
absl::StatusOr<int> RunProxied(const RunOptions& options, const Child& child) {
  ASSIGN_OR_RETURN(const Launcher launcher, Launcher::For(options.command));
  FindSystemData();
  std::optional<Proxy> proxy = RunningProxy(options, launcher.Origins());
  if (!proxy && !options.server.address.empty())
    std::cerr << "contextd: " << options.server.address
              << " is away, or cannot proxy this run, which gets a server of its own\n";
  if (!proxy) {
    ASSIGN_OR_RETURN(proxy, OwnProxy(options.own, launcher.Origins()));
  }
  ASSIGN_OR_RETURN(const std::string folder, MakeTemporaryFolder());
  const absl::Cleanup tidy = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  };
  ASSIGN_OR_RETURN(const Launch launch, launcher.Through(proxy->urls, folder));
  const int status = child.Run(launch);
  const absl::StatusOr<std::string> receipt = Receipt(*proxy, launcher);
  std::cerr << receipt.value_or(absl::StrCat("contextd: there is no receipt: ", receipt.status().message(), "\n"));
  return status;
}

}  // namespace

absl::Status RunCommand(const RunOptions& options) {
  ASSIGN_OR_RETURN(const Child child, Child::Fork());
  spdlog::set_level(spdlog::level::off);  // The terminal is the program's.
  const absl::StatusOr<int> status = RunProxied(options, child);
  if (!status.ok())
    std::cerr << "contextd: " << options.command.front() << " runs without contextd, because "
              << status.status().message() << "\n";
  Child::EndAs(status.ok() ? *status : child.Run({options.command}));
}

absl::Status Inspect(const InspectOptions& options) {
  sigset_t stops;
  sigemptyset(&stops);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stops, signal);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  (void)std::signal(SIGPIPE, SIG_IGN);
  ASSIGN_OR_RETURN(std::unique_ptr<Local> local, Local::OpenLast(options.server));
  if (local->is_private()) {
    local.reset();
    ServerOptions served;
    served.http.listen = options.http_listen;
    served.http.only_own_user = true;
    ASSIGN_OR_RETURN(local, Local::OpenPrivate(served));
  }
  ASSIGN_OR_RETURN(const std::string url, HttpUrlOf(*local));
  if (url.empty()) return absl::FailedPreconditionError("the server has no HTTP port; start it with --http_listen");
  ASSIGN_OR_RETURN(const LastSession last, FindLastSession(local->client()));
  std::cout << SessionUrl(url, last.user, last.session) << (local->is_private() ? "\nPress Ctrl-C to stop.\n" : "\n")
            << std::flush;
  if (int signal = 0; local->is_private()) sigwait(&stops, &signal);
  return absl::OkStatus();
}

}  // namespace contextd
