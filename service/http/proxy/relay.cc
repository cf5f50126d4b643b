#include "service/http/proxy/relay.h"

#include <variant>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "service/frontdoor/access.h"
#include "service/http/proxy/client_reply.h"
#include "service/http/proxy/errands.h"
#include "service/http/proxy/own_summary.h"

namespace contextd {
namespace {

constexpr int kMostRounds = 8;
constexpr size_t kAllItems = std::numeric_limits<size_t>::max();

using Bytes = std::shared_ptr<const std::string>;

Bytes TextOf(const std::shared_ptr<const PiecedBody>& body) { return {body, &body->text}; }

// For x-contextd-fallback. A failure has no exchange to say it of.
const char* ReasonOf(v1::Sent sent) {
  if (sent == v1::SENT_FALLBACK_SLOW) return "slow";
  if (sent == v1::SENT_FALLBACK_REFUSED) return "refused";
  if (sent == v1::SENT_FALLBACK_STOPPED) return "stopped";
  if (sent == v1::SENT_FALLBACK_LOSING) return "losing";
  return sent == v1::SENT_FALLBACK_CHECK ? "check" : "failed";
}

class Call : public Transfers::Receiver, public std::enable_shared_from_this<Call> {
 public:
  Call(ProxyParts& parts, Tenant tenant, Destination destination, HttpRequest request,
       std::shared_ptr<Responder> client)
      : parts_(parts),
        original_(std::make_shared<std::string>(std::move(request.body))),
        errands_(parts, std::move(tenant), std::move(destination), std::move(request)),
        format_(errands_.destination.format),
        client_(std::move(client)) {}

  void Begin() {
    parts_.door.metrics().SetOpenStreams(++parts_.open_streams);
    client_->on_gone = [self = shared_from_this()] {
      self->parts_.transfers.Cancel(*self);
      self->Close();
    };
    client_->on_drained = [this] { Resume(); };
    if (format_ == v1::FORMAT_UNSPECIFIED) return Send(original_, "passed");
    timer_ =
        parts_.loop.After(absl::Milliseconds(parts_.options.wait_ms), [this] { FallBack(v1::SENT_FALLBACK_SLOW); });
    Offload([this, bytes = original_] { return errands_.Assemble(*bytes); },
            [this](absl::StatusOr<std::optional<Exchange>> made) {
              assembled_ = made.status();
              if (made.ok()) exchange_ = *std::move(made);
              sent_ ? Keep() : Proceed();
            });
  }

  bool OnHead(int status, Headers headers) override {
    if (reply_) return status == 200;  // A later round.
    refused_ =
        sent_ == v1::SENT_ASSEMBLED ? status == 400 || status == 413 || status == 422 : status == 400 && may_be_bound_;
    if (refused_) return false;
    const bool edited = status == 200 && sent_ == v1::SENT_ASSEMBLED && exchange_;
    reply_ =
        std::make_unique<ClientReply>(*client_, format_, status, std::move(headers), edited ? &*exchange_ : nullptr);
    if (status == 200 && format_ != v1::FORMAT_UNSPECIFIED) reader_.emplace(format_);
    if (!reader_ || (assembled_ && !exchange_)) original_.reset();
    return true;
  }

  bool OnData(absl::string_view bytes) override {
    paused_ = client_->is_behind() || held_;
    if (paused_) return false;
    if (reader_) reader_->Feed(bytes);
    if (reader_ && !taken_ && reader_->has_begun()) Take();
    if (held_) {
      held_ = std::string(bytes);
    } else {
      reply_->Write(bytes);
    }
    return true;
  }

  void OnEnd(const absl::Status& status) override {
    if (std::exchange(refused_, false))
      return sent_ == v1::SENT_ASSEMBLED ? FallBack(v1::SENT_FALLBACK_REFUSED) : SendUnsigned();
    if (!status.ok()) upstream_code_ = absl::StatusCode::kUnavailable;
    if (held_) {
      ended_ = status;
    } else if (!reply_) {
      Refuse(
          ProviderError(errands_.head, absl::IsDeadlineExceeded(status) ? 504 : 502,
                        absl::StrCat("the upstream ", errands_.destination.upstream, " failed: ", status.message())));
    } else if (const ClientReply::Next next = reply_->EndRound(status.ok()); next == ClientReply::Next::kRound) {
      NextRound();
    } else {
      next == ClientReply::Next::kStoreAndFinish ? StoreAndFinish() : Finish();
    }
  }

 private:
  // Runs `work` on a worker, and then gives its result to `then` on the loop.
  template <typename Work, typename Then>
  void Offload(Work work, Then then) {
    parts_.loop.Offload([self = shared_from_this(), work = std::move(work), then = std::move(then)]() mutable {
      auto result = work();
      EventLoop& loop = self->parts_.loop;
      loop.Post([self = std::move(self), then = std::move(then), result = std::move(result)]() mutable {
        then(std::move(result));
      });
    });
  }

  // Sends what the assembly calls for.
  void Proceed() {
    timer_.reset();
    if (!client_ || !assembled_) return;
    if (absl::IsOutOfRange(*assembled_)) return Refuse(ProviderError(errands_.head, 413, assembled_->message()));
    // It may quote the request, so it goes to the client and not to the log.
    const absl::string_view error = exchange_ ? exchange_->fault : assembled_->message();
    const bool failed = !assembled_->ok();
    if (!error.empty()) Tell("x-contextd-error", absl::CHexEscape(error.substr(0, 300)));
    if (failed) return FallBack(v1::SENT_UNSPECIFIED);
    if (exchange_) return SendAsChosen(*exchange_);
    sent_ = v1::SENT_UNCHANGED;
    Send(original_, "passed");
  }

  void SendAsChosen(const Exchange& exchange) {
    Tell("x-contextd-session", exchange.key.session);
    if (exchange.call > 0) Tell("x-contextd-call", absl::StrCat(exchange.call));
    const v1::Sent sent = exchange.sent;
    if (sent != v1::SENT_ASSEMBLED && sent != v1::SENT_UNCHANGED && sent != v1::SENT_SHADOW) return FallBack(sent);
    sent_ = sent;
    may_be_bound_ = sent == v1::SENT_UNCHANGED && exchange.binds_reasoning;
    if (sent == v1::SENT_ASSEMBLED) return Send(TextOf(exchange.edited), "assembled");
    Send(original_, sent == v1::SENT_SHADOW ? "shadow" : "unchanged");
  }

  // The client's own body goes out, unless it cannot fit. One that may not fit waits for a slow assembly.
  void FallBack(v1::Sent why) {
    timer_.reset();
    sent_ = why;
    const size_t items = exchange_ && !errands_.shadow ? exchange_->unsigned_items : 0;
    Offload([this, bytes = original_, items] { return errands_.PlanFallback(*bytes, items); },
            [this, why, waits = !assembled_](Exchanges::Fallback plan) {
              if (!client_) return;
              if (errands_.shadow) plan.fit = Fit::kFits;
              if (waits && plan.fit != Fit::kFits) {
                sent_.reset();
                return Proceed();
              }
              const char* reason = ReasonOf(why);
              if (plan.fit == Fit::kTooLarge && exchange_ && why != v1::SENT_FALLBACK_CHECK &&
                  why != v1::SENT_FALLBACK_REFUSED) {
                exchange_->sent = v1::SENT_ASSEMBLED;
                return Proceed();
              }
              parts_.door.RecordFallback(errands_.tenant, reason);
              Tell("x-contextd-fallback", reason);
              if (plan.fit == Fit::kTooLarge) return Refuse(TooLarge(plan.window));
              may_be_bound_ =
                  !errands_.shadow && (format_ == v1::FORMAT_ANTHROPIC || (exchange_ && exchange_->binds_reasoning));
              SendOwn(std::move(plan), "fallback");
            });
  }

  // A client tries again after a fault that may pass, and compacts after a refusal for length.
  HttpReply TooLarge(int window) const {
    const absl::Status failure = assembled_.value_or(absl::OkStatus());
    if (failure.ok() || absl::IsInvalidArgument(failure) || absl::IsFailedPrecondition(failure) ||
        absl::IsNotFound(failure))
      return TooLongError(errands_.head, window);
    return ProviderError(errands_.head, 503, "the request is too long for the model, and cannot be shortened just now");
  }

  // Claude signs its thinking for the request that it saw, which may have been an edited one.
  void SendUnsigned() {
    may_be_bound_ = false;
    Offload([this, bytes = original_] { return errands_.PlanFallback(*bytes, kAllItems); },
            [this](Exchanges::Fallback plan) {
              if (client_) SendOwn(std::move(plan), "fallback");
            });
  }

  void SendOwn(Exchanges::Fallback plan, const char* which) {
    other_ = std::move(plan.body);
    unsigned_items_ = other_ ? plan.unsigned_items : 0;
    Send(other_ ? TextOf(other_) : original_, which);
  }

  Transfers::Request Outgoing(Bytes body) const {
    const bool as_it_came = body != nullptr && body == original_;
    Transfers::Request request{errands_.head.method, errands_.destination.url, Forwarded(errands_.head.headers),
                               std::move(body)};
    // The reply must be read on its way.
    if (format_ != v1::FORMAT_UNSPECIFIED) EraseHeader("Accept-Encoding", request.headers);
    if (!as_it_came) EraseHeader("Content-Encoding", request.headers);
    return request;
  }

  void Send(Bytes body, const char* which) {
    if (!went_out_) {
      went_out_ = absl::Now();
      parts_.door.metrics().RecordProxyCall(errands_.destination.upstream, which, *went_out_ - errands_.arrived);
    }
    if (errands_.trace) errands_.trace->Note("contextd.sent", which);
    Tell("x-contextd-sent", which);
    parts_.transfers.Start(Outgoing(std::move(body)), shared_from_this());
  }

  void Tell(const char* header, std::string value) {
    EraseHeader(header, client_->standing_headers);
    client_->standing_headers.emplace_back(header, std::move(value));
  }

  void Refuse(HttpReply reply) {
    client_->Send(std::move(reply));
    Close();
  }

  // The provider has taken the call. Its reply waits until that is stored, so that the client's next call finds it.
  void Take() {
    taken_ = true;
    if (!exchange_) return;
    held_.emplace();
    // The next round builds on it.
    if (exchange_->built_in_tools.empty())
      timer_ = parts_.loop.After(absl::Milliseconds(parts_.options.wait_ms), [this] { Release(); });
    Keep();
  }

  // Stores the call once it is both assembled and taken, and then its reply once that has ended.
  void Keep() {
    if (!exchange_ || !taken_ || keeping_) return;
    keeping_ = true;
    if (!exchange_->pending) {
      keeping_ = !client_;
      if (!client_ && reader_)
        parts_.loop.Offload(
            [self = shared_from_this()] { self->errands_.End(*self->exchange_, *std::move(self->reader_)); });
      return;
    }
    Exchange exchange = *exchange_;
    if (exchange.sent != v1::SENT_SHADOW) exchange.sent = sent_.value_or(exchange.sent);
    exchange.unsigned_items = unsigned_items_;
    exchange_->pending.reset();
    const Bytes bytes = exchange.built_in_tools.empty() ? std::exchange(original_, nullptr) : original_;
    Offload(
        [this, bytes, other = std::exchange(other_, nullptr), exchange]() mutable {
          errands_.Accept(*bytes, other.get(), exchange);
          exchange.pending.reset();
          return std::move(exchange);
        },
        [this](Exchange kept) {
          exchange_ = std::move(kept);
          keeping_ = false;
          client_ ? Release() : Keep();
        });
  }

  void Release() {
    timer_.reset();
    const std::optional<std::string> held = std::exchange(held_, std::nullopt);
    if (!held) return;
    reply_->Write(*held);
    if (const std::optional<absl::Status> ended = std::exchange(ended_, std::nullopt)) return OnEnd(*ended);
    Resume();
  }

  void Resume() {
    if (std::exchange(paused_, false)) parts_.transfers.Resume(*this);
  }

  // The model has called built-in tools alone. Its reply is stored, and the next assembly answers them.
  void NextRound() {
    std::optional<ReplyReader> ended = std::exchange(reader_, std::nullopt);
    if (!exchange_ || !ended) return;
    Offload(
        [this, bytes = original_, exchange = *exchange_, reader = *std::move(ended),
         last = ++rounds_ > kMostRounds]() mutable {
          return !last && errands_.GoOn(*bytes, std::move(reader), exchange) ? std::optional(std::move(exchange))
                                                                             : std::nullopt;
        },
        [this](std::optional<Exchange> next) {
          if (!client_) return;
          if (!next) {
            client_->Abort();
            return Close();
          }
          reader_.emplace(format_);
          parts_.transfers.Start(Outgoing(TextOf(std::exchange(next->edited, nullptr))), shared_from_this());
          exchange_ = std::move(next);
        });
  }

  void StoreAndFinish() {
    std::optional<ReplyReader> ended = std::exchange(reader_, std::nullopt);
    if (!exchange_ || !ended) return Finish();
    Offload(
        [this, exchange = *exchange_, reader = *std::move(ended)]() mutable {
          errands_.End(exchange, std::move(reader));
          return std::monostate();
        },
        [this](std::monostate) {
          if (client_) Finish();
        });
  }

  void Finish() {
    reply_->Finish();
    Close();
  }

  // A call whose assembly failed counts as failed, though its fallback may have been answered.
  void Count() const {
    const absl::StatusCode code = assembled_ && !assembled_->ok() ? assembled_->code() : upstream_code_;
    parts_.door.metrics().RecordRpc(kProxyMethod, code, went_out_.value_or(absl::Now()) - errands_.arrived);
    if (!errands_.trace) return;
    if (went_out_) errands_.trace->EndStep("upstream", *went_out_);
    errands_.trace->End(code);
  }

  void Close() {
    Count();
    parts_.door.metrics().SetOpenStreams(--parts_.open_streams);
    timer_.reset();
    client_.reset();
    const bool as_assembled = sent_ == v1::SENT_ASSEMBLED || sent_ == v1::SENT_UNCHANGED;
    if (exchange_ && taken_ && as_assembled && !exchange_->summary_request.request_json().empty())
      RequestOwnSummary(parts_, errands_.tenant, *exchange_, Outgoing(nullptr));
    Keep();
  }

  ProxyParts& parts_;
  // It is kept until the call is stored.
  Bytes original_;
  const Errands errands_;
  const v1::Format format_;
  std::shared_ptr<Responder> client_;
  // Set while the call waits for its assembly, or its reply for the store.
  EventLoop::Handle timer_;

  // Set once the assembly has ended.
  std::optional<absl::Status> assembled_;
  std::optional<Exchange> exchange_;
  // Set once it is settled which body goes out.
  std::optional<v1::Sent> sent_;
  // The client's body without some thinking, if that is what went out.
  std::shared_ptr<const PiecedBody> other_;
  size_t unsigned_items_ = 0;
  std::optional<absl::Time> went_out_;
  // Of reaching it. What it answers is its own affair.
  absl::StatusCode upstream_code_ = absl::StatusCode::kOk;
  bool may_be_bound_ = false;
  bool refused_ = false;

  std::unique_ptr<ClientReply> reply_;
  std::optional<ReplyReader> reader_;
  bool taken_ = false;
  bool keeping_ = false;
  // What has come of the reply while it waits, and how it ended if it has.
  std::optional<std::string> held_;
  std::optional<absl::Status> ended_;
  bool paused_ = false;
  int rounds_ = 0;
};

}  // namespace

void Relay(ProxyParts& parts, Tenant tenant, Destination destination, HttpRequest request,
           std::shared_ptr<Responder> client) {
  std::make_shared<Call>(parts, std::move(tenant), std::move(destination), std::move(request), std::move(client))
      ->Begin();
}

}  // namespace contextd
