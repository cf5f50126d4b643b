#include "service/http/proxy/relay.h"

#include <spdlog/spdlog.h>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "service/engine/engine.h"
#include "service/engine/proxy/client_body.h"
#include "service/http/body.h"
#include "service/http/proxy/joined_reply.h"
#include "service/http/proxy/own_summary.h"
#include "service/http/proxy/reply_reader.h"

namespace contextd {
namespace {

// An assembly that is too slow for its own call goes on for this long, so that the session's next call is quick.
constexpr absl::Duration kLongestWork = absl::Seconds(30);
constexpr int kMostRounds = 8;

void Erase(absl::string_view name, Headers& headers) {
  std::erase_if(headers, [&](const auto& header) { return absl::EqualsIgnoreCase(header.first, name); });
}

class Call : public Transfers::Receiver, public std::enable_shared_from_this<Call> {
 public:
  Call(ProxyParts& parts, Tenant tenant, Destination destination, HttpRequest request,
       std::shared_ptr<Responder> client)
      : parts_(parts),
        tenant_(std::move(tenant)),
        destination_(std::move(destination)),
        original_(std::make_shared<std::string>(std::move(request.body))),
        head_(std::move(request)),
        shadow_(parts.options.shadow || head_.Header("x-contextd-shadow") == "true"),
        client_(std::move(client)) {}

  void Begin() {
    parts_.door.metrics().SetOpenStreams(++parts_.open_streams);
    client_->on_gone = [self = shared_from_this()] {
      self->parts_.transfers.Cancel(*self);
      self->Close();
    };
    client_->on_drained = [this] {
      if (std::exchange(paused_, false)) parts_.transfers.Resume(*this);
    };
    if (destination_.format == v1::FORMAT_UNSPECIFIED) return Send(original_, "passed");
    timer_ = parts_.loop.After(absl::Milliseconds(parts_.options.wait_ms), [this] { FallBack("slow"); });
    parts_.loop.Offload([self = shared_from_this(), body = original_]() mutable {
      absl::StatusOr<std::optional<Exchange>> made = self->Assemble(*body);
      EventLoop& loop = self->parts_.loop;
      loop.Post([self = std::move(self), made = std::move(made)]() mutable { self->OnAssembled(std::move(made)); });
    });
  }

  bool OnHead(int status, Headers headers) override {
    if (relaying_) return status == 200;  // A later round.
    refused_ =
        sent_ == Sent::kAssembled ? status == 400 || status == 413 || status == 422 : status == 400 && may_be_bound_;
    if (refused_) return false;
    original_.reset();
    if (status == 200 && destination_.format != v1::FORMAT_UNSPECIFIED) reader_.emplace(destination_.format);
    if (reader_ && sent_ == Sent::kAssembled && exchange_ && !exchange_->built_in_tools.empty())
      joined_.emplace(destination_.format, exchange_->built_in_tools);
    if (joined_ || !FindHeader(headers, "Transfer-Encoding").empty()) Erase("Content-Length", headers);
    client_->Start(status, Forwarded(headers));
    relaying_ = true;
    return true;
  }

  bool OnData(absl::string_view bytes) override {
    paused_ = client_->is_behind();
    if (paused_) return false;
    if (joined_) {
      client_->Write(joined_->Feed(bytes));
    } else {
      client_->Write(bytes);
    }
    if (reader_) reader_->Feed(bytes);
    return true;
  }

  void OnEnd(const absl::Status& status) override {
    if (std::exchange(refused_, false)) return sent_ == Sent::kAssembled ? FallBack("refused") : SendUnsigned();
    const bool whole = status.ok() && !(joined_ && joined_->is_too_large());
    if (joined_ && whole) {
      client_->Write(joined_->EndRound());
      if (joined_->goes_on()) return NextRound();
    }
    if (!relaying_) {
      client_->Send(ProviderError(head_, absl::IsDeadlineExceeded(status) ? 504 : 502,
                                  absl::StrCat("the upstream ", destination_.upstream, " failed: ", status.message())));
    } else if (whole) {
      client_->Finish();
    } else {
      client_->Abort();
    }
    Close();
  }

 private:
  absl::StatusOr<CarriedBody> Decoded(const std::string& bytes) const {
    return CarryBody(parts_.door, tenant_, bytes, head_.Header("Content-Encoding"), parts_.options.max_request_mb);
  }

  // On a worker, for what no client waits for.
  void RunLater(const char* failure, absl::FunctionRef<absl::Status(Engine&, CallContext&)> work) const {
    const absl::Status status = parts_.door.Run({.name = tenant_.name}, absl::Now() + kLongestWork, work);
    if (!status.ok()) spdlog::debug(R"("event":"{}","code":"{}")", failure, absl::StatusCodeToString(status.code()));
  }

  // On a worker. Unset for a request that must pass as it is.
  absl::StatusOr<std::optional<Exchange>> Assemble(const std::string& bytes) const {
    if (absl::Now() > arrived_ + kLongestWork) return absl::DeadlineExceededError("no worker was free");
    ClientCall given{.format = destination_.format, .model = destination_.model, .shadow = shadow_};
    ASSIGN_OR_RETURN(const CarriedBody body, Decoded(bytes));
    ASSIGN_OR_RETURN(given.body, Json::Parse(body.text));
    given.text = body.text;
    if (given.model.empty()) given.model = given.body["model"].text;
    if (given.model.empty() || IsStateful(given.body)) return std::nullopt;
    std::optional<Exchange> exchange;
    RETURN_IF_ERROR(
        parts_.door.Run(tenant_, arrived_ + kLongestWork, [&](Engine& engine, CallContext& call) -> absl::Status {
          RETURN_IF_ERROR(parts_.callers.Identify(call, engine.exchanges(), head_, given));
          ASSIGN_OR_RETURN(exchange, engine.exchanges().Begin(call, std::move(given)));
          return absl::OkStatus();
        }));
    return exchange;
  }

  void OnAssembled(absl::StatusOr<std::optional<Exchange>> made) {
    std::shared_ptr<const std::string> body;
    if (made.ok()) exchange_ = std::move(*made);
    if (exchange_) body = std::make_shared<std::string>(std::exchange(exchange_->body, {}));
    assembled_ = true;
    KeepFallback();
    if (!client_ || !std::exchange(timer_, nullptr)) return;  // The original has gone out.
    if (absl::IsOutOfRange(made.status())) {
      client_->Send(ProviderError(head_, 413, made.status().message()));
      return Close();
    }
    if (!made.ok()) {
      // It may quote the request, so it goes to the client and not to the log.
      client_->standing_headers.emplace_back("x-contextd-error",
                                             absl::CHexEscape(made.status().message().substr(0, 300)));
      return FallBack("failed");
    }
    if (!exchange_) return Send(original_, "passed");
    client_->standing_headers.emplace_back("x-contextd-session", exchange_->key.session);
    if (exchange_->call > 0) client_->standing_headers.emplace_back("x-contextd-call", absl::StrCat(exchange_->call));
    if (shadow_ || exchange_->unchanged) return Send(original_, shadow_ ? "shadow" : "unchanged");
    sent_ = Sent::kAssembled;
    Send(std::move(body), "assembled");
  }

  // The model has called built-in tools alone. Its reply is stored, and the next assembly answers them.
  void NextRound() {
    if (!exchange_ || !reader_) return;
    parts_.loop.Offload([self = shared_from_this(), exchange = *exchange_, reader = std::move(*reader_),
                         last = ++rounds_ > kMostRounds]() mutable {
      const auto go_on = [&](Engine& engine, CallContext& call) {
        return engine.exchanges().GoOn(call, std::move(reader).Finish().response, exchange);
      };
      const bool ready =
          !last && self->parts_.door.Run({.name = self->tenant_.name}, absl::Now() + kLongestWork, go_on).ok();
      EventLoop& loop = self->parts_.loop;
      loop.Post([self = std::move(self), exchange = std::move(exchange), ready]() mutable {
        self->SendRound(ready, std::move(exchange));
      });
    });
    reader_.reset();
  }

  void SendRound(bool ready, Exchange exchange) {
    if (!client_) return;
    if (!ready) {
      client_->Abort();
      return Close();
    }
    reader_.emplace(destination_.format);
    parts_.transfers.Start(Outgoing(std::make_shared<std::string>(std::exchange(exchange.body, {}))),
                           shared_from_this());
    exchange_ = std::move(exchange);
  }

  void FallBack(const char* reason) {
    timer_.reset();
    parts_.door.RecordFallback(tenant_, reason);
    client_->standing_headers.emplace_back("x-contextd-fallback", reason);
    sent_ = Sent::kOriginal;
    // Claude's thinking is bound to the request that it answered, which may have been an assembled one.
    may_be_bound_ =
        destination_.format == v1::FORMAT_ANTHROPIC && !shadow_ && absl::StrContains(*original_, "\"signature\"");
    fallback_ = {assembled_ ? v1::SENT_FALLBACK_REFUSED : v1::SENT_FALLBACK_SLOW, original_};
    KeepFallback();
    Send(original_, "fallback");
  }

  // Once the call is stored, it is told of the body that went out in its place.
  void KeepFallback() {
    if (!assembled_ || !fallback_.body) return;
    std::shared_ptr<const std::string> body = std::exchange(fallback_.body, nullptr);
    if (!exchange_ || exchange_->call == 0 || shadow_) return;
    parts_.loop.Offload(
        [self = shared_from_this(), exchange = *exchange_, why = fallback_.why, body = std::move(body)] {
          const absl::StatusOr<CarriedBody> plain = self->Decoded(*body);
          const auto keep = [&](Engine& engine, CallContext& call) {
            return plain.ok() ? engine.exchanges().FellBack(call, exchange, why, plain->text) : plain.status();
          };
          self->RunLater("fallback_not_stored", keep);
        });
  }

  void SendUnsigned() {
    may_be_bound_ = false;
    parts_.loop.Offload([self = shared_from_this(), body = original_]() mutable {
      if (absl::StatusOr<Json> json = Json::Parse(*body); json.ok() && RemoveThinking(*json))
        body = std::make_shared<std::string>(json->Dump());
      EventLoop& loop = self->parts_.loop;
      loop.Post([self = std::move(self), body] {
        if (!self->client_) return;
        self->fallback_.body = body;
        self->KeepFallback();
        self->Send(body, "fallback");
      });
    });
  }

  Transfers::Request Outgoing(std::shared_ptr<const std::string> body) const {
    Transfers::Request request{head_.method, destination_.url, Forwarded(head_.headers), std::move(body)};
    // The reply must be read on its way.
    if (destination_.format != v1::FORMAT_UNSPECIFIED) Erase("Accept-Encoding", request.headers);
    if (sent_ == Sent::kAssembled) Erase("Content-Encoding", request.headers);
    return request;
  }

  void Send(std::shared_ptr<const std::string> body, const char* which) {
    Erase("x-contextd-sent", client_->standing_headers);
    if (!std::exchange(counted_, true))
      parts_.door.metrics().RecordProxyCall(destination_.upstream, which, absl::Now() - arrived_);
    client_->standing_headers.emplace_back("x-contextd-sent", which);
    parts_.transfers.Start(Outgoing(std::move(body)), shared_from_this());
  }

  void Close() {
    parts_.door.metrics().SetOpenStreams(--parts_.open_streams);
    timer_.reset();
    client_.reset();
    if (!exchange_ || !reader_) return;
    if (sent_ == Sent::kAssembled && !exchange_->summary_request.request_json().empty())
      RequestOwnSummary(parts_, tenant_, *exchange_, Outgoing(nullptr));
    parts_.loop.Offload([self = shared_from_this()] { self->Store(); });
  }

  // On a worker. If it fails, the client's next request brings the reply.
  void Store() {
    if (!exchange_ || !reader_) return;
    const ReplyReader::Reply reply = std::move(*reader_).Finish();
    if (reply.response.is_null()) return;
    RunLater("reply_not_stored", [&](Engine& engine, CallContext& call) {
      return engine.exchanges().End(call, *exchange_, shadow_ ? Sent::kOriginalInShadow : sent_, reply.response,
                                    reply.complete);
    });
  }

  ProxyParts& parts_;
  const Tenant tenant_;
  const Destination destination_;
  const absl::Time arrived_ = absl::Now();
  // It is kept until the provider has taken a body.
  std::shared_ptr<const std::string> original_;
  const HttpRequest head_;
  const bool shadow_;
  std::shared_ptr<Responder> client_;
  // Set while the call waits for its assembly.
  EventLoop::Handle timer_;
  std::optional<Exchange> exchange_;
  std::optional<ReplyReader> reader_;
  // Only for an agent with built-in tools.
  std::optional<JoinedReply> joined_;
  // The body that went out in place of the assembled one, until the stored call has been told.
  struct {
    v1::Sent why = v1::SENT_UNSPECIFIED;
    std::shared_ptr<const std::string> body;
  } fallback_;
  int rounds_ = 0;
  bool assembled_ = false;
  Sent sent_ = Sent::kOriginal;
  bool counted_ = false;
  bool refused_ = false;
  bool may_be_bound_ = false;
  bool relaying_ = false;
  bool paused_ = false;
};

}  // namespace

void Relay(ProxyParts& parts, Tenant tenant, Destination destination, HttpRequest request,
           std::shared_ptr<Responder> client) {
  std::make_shared<Call>(parts, std::move(tenant), std::move(destination), std::move(request), std::move(client))
      ->Begin();
}

}  // namespace contextd
