#include "service/frontdoor/front_door.h"

#include <spdlog/spdlog.h>

#include <chrono>

#include "base/json.h"
#include "base/status.h"
#include "service/engine/checks.h"
#include "service/engine/engine.h"
#include "service/frontdoor/access.h"

namespace contextd {
namespace {

bool IsOurFault(const absl::Status& status) {
  const absl::StatusCode code = status.code();
  if (status.GetPayload(Admission::kRefusal)) return false;
  return code == absl::StatusCode::kInternal || code == absl::StatusCode::kDataLoss ||
         code == absl::StatusCode::kUnavailable || code == absl::StatusCode::kResourceExhausted;
}

bool IsForItsKey(absl::StatusCode code) {
  return code == absl::StatusCode::kUnauthenticated || code == absl::StatusCode::kPermissionDenied;
}

void Equip(const Tenant& tenant, Trace* trace, CallContext& call) {
  call.audiences = tenant.key.audiences;
  call.may_name_audiences = tenant.key.user.empty();
  call.reads_all_knowledge = tenant.key.role == Role::kAdmin || tenant.key.role == Role::kRead;
  call.trace = trace;
  call.Note("contextd.tenant", tenant.name);
}

}  // namespace

FrontDoor::FrontDoor(const FrontDoorOptions& options)
    : admission_(options.max_calls, static_cast<size_t>(options.max_flight_mb) << 20,
                 std::bind_front(&Metrics::RecordRefusal, &metrics_)) {}

// A scrape asks the engine.
FrontDoor::~FrontDoor() { metrics_.StopServing(); }

absl::StatusOr<std::unique_ptr<FrontDoor>> FrontDoor::Open(const FrontDoorOptions& options) {
  std::unique_ptr<FrontDoor> door(new FrontDoor(options));
  ASSIGN_OR_RETURN(door->tracer_, Tracer::Create(options.otlp_endpoint, options.otlp_key));
  ASSIGN_OR_RETURN(door->tenants_, Tenants::Load(options.keys_file, options.retention_days));
  ASSIGN_OR_RETURN(door->engine_, Engine::Create(options.engine, door->metrics_.observer()));
  return door;
}

void FrontDoor::StartUpkeep(Upkeep::Health health) {
  upkeep_ = std::make_unique<Upkeep>(Upkeep::Parts{*engine_, *tenants_, admission_, metrics_, std::move(health)});
}

absl::Status FrontDoor::Run(const Tenant& tenant, absl::Time deadline, Trace* trace,
                            absl::FunctionRef<absl::Status(Engine&, CallContext&)> work) {
  CallContext call(tenant.name, deadline);
  Equip(tenant, trace, call);
  return admission_.Run(tenant, call, [&] { return work(*engine_, call); });
}

absl::Status FrontDoor::Resume(const Tenant& tenant, absl::Time deadline, Trace* trace,
                               absl::FunctionRef<absl::Status(Engine&, CallContext&)> work) {
  CallContext call(tenant.name, deadline);
  Equip(tenant, trace, call);
  return work(*engine_, call);
}

const Exchanges& FrontDoor::exchanges() const { return engine_->exchanges(); }

void FrontDoor::SetAddresses(const std::string& grpc_address, const std::string& http_url) {
  engine_->overview().SetAddresses(grpc_address, http_url);
}

void FrontDoor::RecordFallback(const Tenant& tenant, const char* reason) {
  metrics_.RecordFallback(reason);
  if (absl::string_view(reason) == "failed") engine_->overview().CountFailedAssembly(tenant.name);
}

void FrontDoor::RecordRefusal(const Tenant* tenant, const std::string& peer, const std::string& method,
                              absl::StatusCode code) {
  metrics_.RecordRpc(method, code, absl::ZeroDuration());
  if (IsForItsKey(code)) Audit({.tenant = tenant, .peer = peer, .method = method, .code = code});
}

absl::Status FrontDoor::Serve(const Method& method, const Arrival& arrival) {
  const auto start = std::chrono::steady_clock::now();
  const std::unique_ptr<Method::Message> request(method.request_prototype->New());
  bool admitted = false;
  const absl::StatusOr<Tenant> caller = tenants_->Authenticate(arrival.authorization);
  const std::shared_ptr<Trace> trace = caller.ok() ? tracer_->Begin(method.name, arrival.traceparent) : nullptr;
  absl::Status status = [&]() -> absl::Status {
    RETURN_IF_ERROR(caller.status());
    const Tenant& tenant = *caller;
    ASSIGN_OR_RETURN(const Admission::Hold hold, admission_.Carry(tenant, arrival.bytes));
    RETURN_IF_ERROR(arrival.read(*request));
    RETURN_IF_ERROR(Authorize(tenant.key, method, *request));
    CallContext call(tenant.name, arrival.deadline, arrival.cancelled);
    Equip(tenant, trace.get(), call);
    return admission_.Run(tenant, call, [&]() -> absl::Status {
      if (method.charge == Method::Charge::kWholeRequest) RETURN_IF_ERROR(call.Charge(request->ByteSizeLong()));
      admitted = true;
      ASSIGN_OR_RETURN(const std::unique_ptr<Method::Message> reply, method.run(*engine_, call, *request));
      return arrival.write(*reply);
    });
  }();

  const absl::Duration time = absl::FromChrono(std::chrono::steady_clock::now() - start);
  metrics_.RecordRpc(method.name, status.code(), time);
  if (trace) trace->End(status.code());
  // Without keys there is nobody to name. A reader's preview shows a conversation.
  if (IsForItsKey(status.code()) ||
      (!caller->key.name.empty() && ((method.access & Method::kEveryday) == 0 || caller->key.role == Role::kRead)))
    Audit({caller.ok() ? &*caller : nullptr, arrival.peer(), method.name, request.get(), status.code()});
  const auto* assembly = dynamic_cast<const v1::AssembleContextRequest*>(request.get());
  if (admitted && assembly != nullptr && CheckOptionalId(assembly->agent_id(), "").ok())
    metrics_.RecordAssembly(caller->name, assembly->agent_id(), status.code(), time);
  // Only the server's own faults are logged with their message: the others may quote the request.
  if (admitted && IsOurFault(status)) {
    spdlog::error(R"("event":"rpc_failed","method":"{}","error":{})", method.name, Quoted(status.ToString()));
  } else {
    spdlog::debug(R"("event":"rpc","method":"{}","code":"{}","ms":{:.3f})", method.name,
                  absl::StatusCodeToString(status.code()), absl::ToDoubleMilliseconds(time));
  }
  return status;
}

}  // namespace contextd
