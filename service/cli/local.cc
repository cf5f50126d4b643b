#include "service/cli/local.h"

#include <curl/curl.h>

#include <cstdlib>
#include <fstream>

#include "base/status.h"
#include "contextd/v1/calls.pb.h"
#include "service/cli/bundle.h"

namespace contextd {
namespace {

namespace fs = std::filesystem;

fs::path Marker() { return StateFolder() / "last-run-was-private"; }

bool Exists(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

std::string Escaped(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped.get();
}

}  // namespace

fs::path StateFolder() {
  const char* state = std::getenv("XDG_STATE_HOME");
  const char* home = std::getenv("HOME");
  return (state != nullptr && *state == '/' ? fs::path(state)
                                            : fs::path(home != nullptr ? home : "") / ".local/state") /
         "contextd";
}

absl::StatusOr<std::unique_ptr<Local>> Local::Open(const ClientOptions& options) {
  ClientOptions named = options;
  if (options.address.empty()) named.address = kUsualServer;
  auto local = std::make_unique<Local>();
  ASSIGN_OR_RETURN(local->client_, Client::Create(named));
  const bool falls_back =
      options.address.empty() && Exists(StateFolder() / "contextd.db") &&
      absl::IsUnavailable(local->client_->Call<v1::DescribeServerResponse>(v1::DescribeServerRequest()).status());
  return falls_back ? OpenPrivate({}) : std::move(local);
}

absl::StatusOr<std::unique_ptr<Local>> Local::OpenLast(const ClientOptions& options) {
  return options.address.empty() && Exists(Marker()) ? OpenPrivate({}) : Open(options);
}

absl::StatusOr<std::unique_ptr<Local>> Local::OpenPrivate(ServerOptions options) {
  options.only_in_process = true;
  options.metrics_listen.clear();
  EngineOptions& engine = options.door.engine;
  engine.store.data_dir = StateFolder();
  if (engine.assets_dir.empty()) engine.assets_dir = DefaultAssets();
  // A run has no user, and so no memories to embed.
  if (engine.embedder_dir.empty()) engine.embedder_dir = "none";
  auto local = std::make_unique<Local>();
  ASSIGN_OR_RETURN(local->server_, Server::Start(options));
  local->client_ = Client::Over(local->server_->InProcessChannel());
  return local;
}

void Local::NoteLastRun(bool was_private) {
  if (std::error_code ignored; !was_private) return (void)fs::remove(Marker(), ignored);
  const std::ofstream marker(Marker());
}

absl::StatusOr<LastSession> FindLastSession(const Client& client) {
  // An agent's last call is often a small one of its own, such as for a title.
  v1::ListSessionsRequest request;
  request.set_newest_first(true);
  ASSIGN_OR_RETURN(const auto listed, client.Call<v1::ListSessionsResponse>(request));
  const v1::SessionInfo* newest = nullptr;
  const v1::SessionInfo* best = nullptr;
  for (const v1::SessionInfo& each : listed.sessions()) {
    if (each.last_call() == 0) continue;
    if (newest == nullptr) newest = best = &each;
    const bool beside = !each.run().empty() && each.run() == newest->run();
    if (beside && each.totals().tokens() > best->totals().tokens()) best = &each;
  }
  if (best == nullptr) return absl::NotFoundError("no session has made a call yet; try `contextd run -- COMMAND`");
  return LastSession{best->user_id(), best->session_id()};
}

std::string SessionUrl(const std::string& http_url, const std::string& user, const std::string& session) {
  return absl::StrCat(http_url, "/ui/#/session?user=", Escaped(user), "&session=", Escaped(session));
}

}  // namespace contextd
