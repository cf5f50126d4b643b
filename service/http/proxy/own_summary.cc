#include "service/http/proxy/own_summary.h"

#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "service/engine/engine.h"

namespace contextd {
namespace {

constexpr size_t kMostBytes = 1 << 20;

// Nobody waits for it. If it fails, the next fold quotes.
class SummaryReceiver : public Transfers::Receiver {
 public:
  SummaryReceiver(ProxyParts& parts, Tenant tenant, const Exchange& exchange)
      : parts_(parts), tenant_(std::move(tenant)) {
    request_.set_user_id(exchange.key.user);
    request_.set_session_id(exchange.key.session);
    request_.set_id(exchange.summary_request.id());
  }

  bool OnHead(int status, Headers /*headers*/) override { return status == 200; }

  bool OnData(absl::string_view bytes) override {
    if (request_.response_json().size() <= kMostBytes) absl::StrAppend(request_.mutable_response_json(), bytes);
    return true;
  }

  void OnEnd(const absl::Status& status) override {
    if (!status.ok()) return;
    parts_.loop.Offload([&door = parts_.door, tenant = tenant_, request = std::move(request_)] {
      const auto put = [&](Engine& engine, CallContext& call) {
        const absl::Status room = call.Charge(request.response_json().size());
        return room.ok() ? engine.turns().PutSummary(call, request).status() : room;
      };
      door.Run(tenant, absl::Now() + absl::Minutes(1), nullptr, put).IgnoreError();
    });
  }

 private:
  ProxyParts& parts_;
  const Tenant tenant_;
  v1::PutSummaryRequest request_;
};

}  // namespace

void RequestOwnSummary(ProxyParts& parts, const Tenant& tenant, const Exchange& exchange, Transfers::Request like) {
  like.url = absl::StrReplaceAll(like.url, {{"streamGenerateContent", "generateContent"}, {"alt=sse", "alt=json"}});
  like.body = std::make_shared<std::string>(exchange.summary_request.request_json());
  parts.transfers.Start(std::move(like), std::make_shared<SummaryReceiver>(parts, tenant, exchange));
}

}  // namespace contextd
