// Many streams at once through one proxy. `make tsan` runs this under ThreadSanitizer.

#include <gtest/gtest.h>

#include <thread>

#include "base/http.h"
#include "service/engine/engine.h"
#include "service/frontdoor/front_door.h"
#include "service/http/http_server.h"
#include "service/http/listener.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace contextd::test {
namespace {

constexpr int kClients = 6;
constexpr int kTurns = 15;
constexpr absl::string_view kStream =
    "data: "
    "{\"choices\":[{\"index\":0,\"delta\":{\"role\":\"assistant\",\"content\":\"Noted.\"},\"finish_reason\":\"stop\"}]}"
    "\n\n"
    "data: [DONE]\n\n";

class Provider : public HttpHandler {
 public:
  ~Provider() override {
    listener_->Drain(absl::ZeroDuration());
    loop_.Stop();
  }

  std::string url() const { return absl::StrCat("http://127.0.0.1:", listener_->port()); }

  Headers StandingHeaders(const HttpRequest& /*head*/) const override { return {}; }
  std::optional<HttpReply> Screen(const HttpRequest& /*head*/) override { return std::nullopt; }
  HttpReply Refusal(const HttpRequest& /*head*/, int status, absl::string_view /*message*/) override {
    return {status};
  }
  void Handle(HttpRequest /*request*/, std::shared_ptr<Responder> responder) override {
    responder->Send({200, {{"Content-Type", "text/event-stream"}}, std::string(kStream)});
  }

 private:
  EventLoop loop_{1};
  const std::unique_ptr<Listener> listener_ = Listener::Open({.listen = "127.0.0.1:0"}, loop_, *this).value();
};

TEST(ProxyUnderLoad, EveryStreamArrivesAndEachConversationKeepsOneSession) {
  const TempFolder folder;
  const Provider provider;
  FrontDoorOptions options;
  options.engine.store.data_dir = folder.path();
  options.engine.assets_dir = InBuild("assets");
  options.engine.embedder_dir = "none";
  const std::unique_ptr<FrontDoor> door = FrontDoor::Open(options).value();
  HttpOptions http{.listen = "127.0.0.1:0", .wait_ms = 30'000};
  for (const char* name : {"openai", "anthropic", "gemini"})
    http.upstreams.push_back(absl::StrCat(name, "=", provider.url()));
  std::unique_ptr<HttpServer> proxy = HttpServer::Start(http, *door).value();
  const std::string url = absl::StrCat("http://127.0.0.1:", proxy->port());

  const auto talk = [&](unsigned seed) {
    const std::unique_ptr<HttpClient> client = HttpClient::Create(url, "/openai/v1/chat/completions").value();
    std::vector<std::string> messages;
    for (int turn = 0; turn < kTurns; ++turn) {
      messages.push_back(User(Prose(20, (seed * kTurns) + turn)));
      const std::string body = absl::StrCat(R"({"model":"gpt-4o","stream":true,"messages":)", Array(messages), "}");
      EXPECT_EQ(client->Post(body, "made-up", absl::Minutes(1), [] { return false; }).value().body, kStream);
      messages.push_back(Assistant("Noted."));
    }
  };
  {
    std::vector<std::jthread> clients(kClients);
    for (unsigned seed = 0; seed < kClients; ++seed) clients[seed] = std::jthread(talk, seed + 1);
  }
  proxy.reset();

  const auto check = [](Engine& engine, CallContext& call) {
    const v1::ListSessionsResponse found = engine.sessions().List(call, {}).value();
    EXPECT_EQ(found.sessions_size(), kClients);
    for (const v1::SessionInfo& session : found.sessions()) EXPECT_EQ(session.last_sequence(), 2 * kTurns);
    return absl::OkStatus();
  };
  EXPECT_TRUE(door->Run({.name = kDefaultTenant}, absl::InfiniteFuture(), nullptr, check).ok());
}

}  // namespace
}  // namespace contextd::test
