#include "service/http/proxy/errands.h"

#include <spdlog/spdlog.h>

#include "base/status.h"
#include "service/engine/checks.h"
#include "service/engine/engine.h"
#include "service/frontdoor/access.h"
#include "service/http/encoding.h"

namespace contextd {
namespace {

// An assembly that is too slow for its own call goes on for this long, so that the session's next call is quick.
constexpr absl::Duration kLongestWork = absl::Seconds(30);

void Log(const char* failure, const absl::Status& status) {
  if (!status.ok()) spdlog::debug(R"("event":"{}","code":"{}")", failure, absl::StatusCodeToString(status.code()));
}

}  // namespace

Errands::Errands(ProxyParts& parts, Tenant tenant, Destination destination, HttpRequest head)
    : tenant(std::move(tenant)),
      destination(std::move(destination)),
      head(std::move(head)),
      shadow(parts.options.shadow || this->head.Header("x-contextd-shadow") == "true"),
      trace(parts.door.tracer().Begin(kProxyMethod, this->head.Header("traceparent"))),
      parts_(parts) {
  if (!trace) return;
  trace->Note("gen_ai.provider.name", this->destination.upstream);
  if (this->destination.format != v1::FORMAT_UNSPECIFIED) trace->Note("gen_ai.operation.name", "chat");
}

absl::StatusOr<CarriedBody> Errands::Decoded(const std::string& bytes) const {
  return CarryBody(parts_.door, tenant, bytes, head.Header("Content-Encoding"), parts_.options.max_request_mb);
}

ClientCall Errands::CallOf(absl::string_view text, const Json& body) const {
  const bool in_body = !body["model"].text.empty() && destination.format != v1::FORMAT_GEMINI;
  return {.format = destination.format,
          .model = in_body ? body["model"].text : destination.model,
          .to_maker = destination.to_maker,
          .text = text,
          .shadow = shadow,
          .holdout = parts_.options.holdout,
          .run = destination.run};
}

absl::StatusOr<std::optional<Exchange>> Errands::Assemble(const std::string& bytes) const {
  if (absl::Now() > arrived + kLongestWork) return absl::DeadlineExceededError("no worker was free");
  ASSIGN_OR_RETURN(const CarriedBody plain, Decoded(bytes));
  ASSIGN_OR_RETURN(ParsedBody body, parts_.door.exchanges().Parse(tenant.name, destination.format, plain.text));
  ClientCall given = CallOf(plain.text, body.json);
  if (given.model.empty() || !CanBeEdited(body.json, given.format)) return std::nullopt;
  std::optional<Exchange> exchange;
  const absl::Status status = parts_.door.Run(
      tenant, arrived + kLongestWork, trace.get(), [&](Engine& engine, CallContext& call) -> absl::Status {
        RETURN_IF_ERROR(parts_.callers.Identify(call, engine.exchanges(), head, body.json, given));
        ASSIGN_OR_RETURN(exchange, engine.exchanges().Begin(call, given, std::move(body)));
        return absl::OkStatus();
      });
  if (const std::string agent(head.Header("x-contextd-agent")); CheckOptionalId(agent, "").ok())
    parts_.door.metrics().RecordAssembly(tenant.name, agent, status.code(), absl::Now() - arrived);
  RETURN_IF_ERROR(status);
  return exchange;
}

Exchanges::Fallback Errands::PlanFallback(const std::string& bytes, size_t unsigned_items) const {
  const auto plan = [&]() -> absl::StatusOr<Exchanges::Fallback> {
    ASSIGN_OR_RETURN(const CarriedBody plain, Decoded(bytes));
    ASSIGN_OR_RETURN(Json body, Json::Parse(plain.text));
    const ClientCall given = CallOf(plain.text, body);
    if (!CanBeEdited(body, given.format)) return Exchanges::Fallback{};
    return parts_.door.exchanges().PlanFallback(given, std::move(body), unsigned_items);
  };
  return plan().value_or(Exchanges::Fallback{});
}

absl::Status Errands::Resume(absl::FunctionRef<absl::Status(Engine&, CallContext&)> work) const {
  return parts_.door.Resume(tenant, absl::Now() + kLongestWork, trace.get(), work);
}

absl::Status Errands::Again(const std::string& bytes, const Exchange& exchange,
                            absl::FunctionRef<absl::Status(Exchanges&, CallContext&, const ClientCall&)> work) const {
  // It was admitted once, so it is not counted as in flight again.
  ASSIGN_OR_RETURN(const std::string text, Decode(bytes, head.Header("Content-Encoding"),
                                                  static_cast<size_t>(parts_.options.max_request_mb) << 20));
  ClientCall given = exchange.given;
  given.text = text;
  return Resume([&](Engine& engine, CallContext& call) { return work(engine.exchanges(), call, given); });
}

void Errands::Accept(const std::string& bytes, const PiecedBody* other, Exchange& exchange) const {
  Log("call_not_stored", Again(bytes, exchange, [&](Exchanges& exchanges, CallContext& call, const ClientCall& given) {
        return exchanges.Accept(call, given, other, exchange);
      }));
}

void Errands::End(const Exchange& exchange, ReplyReader reader) const {
  const ReplyReader::Reply reply = std::move(reader).Finish();
  Log("reply_not_stored", Resume([&](Engine& engine, CallContext& call) {
        return engine.exchanges().End(call, exchange, reply.response, reply.complete);
      }));
}

bool Errands::GoOn(const std::string& bytes, ReplyReader reader, Exchange& exchange) const {
  return Again(bytes, exchange,
               [&](Exchanges& exchanges, CallContext& call, const ClientCall& given) {
                 return exchanges.GoOn(call, given, std::move(reader).Finish().response, exchange);
               })
      .ok();
}

}  // namespace contextd
