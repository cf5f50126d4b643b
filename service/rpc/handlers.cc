#include "service/rpc/handlers.h"

#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/method_handler.h>
#include <spdlog/spdlog.h>

#include "base/call_context.h"
#include "base/unicode.h"
#include "service/engine/checks.h"
#include "service/engine/engine.h"
#include "service/frontdoor/admission.h"
#include "service/frontdoor/metrics.h"
#include "service/rpc/wire.h"

namespace contextd {
namespace {

using Message = google::protobuf::Message;

// A status travels in a header, and clients drop headers past 8 KB.
constexpr size_t kLongestMessage = 2000;

bool IsOurFault(absl::StatusCode code) {
  return code == absl::StatusCode::kInternal || code == absl::StatusCode::kDataLoss ||
         code == absl::StatusCode::kUnavailable || code == absl::StatusCode::kResourceExhausted;
}

template <typename... Types>
bool IsOneOf(const Message& request) {
  return ((request.GetDescriptor() == Types::descriptor()) || ...);
}

// About what a call would add to the store. One that only reads or deletes must work on a full tenant.
size_t BytesToStore(const Message& request) {
  if (const auto* assembly = dynamic_cast<const v1::AssembleContextRequest*>(&request))
    return assembly->preview() ? 0 : assembly->turn().ByteSizeLong();
  const bool stores = IsOneOf<v1::AppendTurnRequest, v1::FoldSessionRequest, v1::PutAgentRequest, v1::PutMemoryRequest,
                              v1::UpdateMemoryRequest, v1::PutDocumentRequest>(request);
  return stores ? request.ByteSizeLong() : 0;
}

absl::string_view AuthorizationOf(const grpc::ServerContext& context) {
  const auto header = context.client_metadata().find("authorization");
  return header == context.client_metadata().end() ? ""
                                                   : absl::string_view(header->second.data(), header->second.size());
}

// Its methods take bytes, where a generated service's would parse a request before anyone had checked its key or size.
class Handlers final : public grpc::Service {
 public:
  Handlers(const Tenants& tenants, Admission& admission, Metrics& metrics)
      : tenants_(tenants), admission_(admission), metrics_(metrics) {}

  using Method =
      std::function<absl::Status(const std::string& tenant, const Message& request, grpc::ByteBuffer& reply)>;

  void Add(const char* path, const Message& prototype, Method method) {
    const auto handle = [this, &prototype, method = std::move(method), name = std::string(strrchr(path, '/') + 1)](
                            grpc::Service*, grpc::ServerContext* context, const grpc::ByteBuffer* bytes,
                            grpc::ByteBuffer* reply) {
      return Handle(name, method, *context, *bytes, *std::unique_ptr<Message>(prototype.New()), *reply);
    };
    AddMethod(new grpc::internal::RpcServiceMethod(
        path, grpc::internal::RpcMethod::NORMAL_RPC,
        new grpc::internal::RpcMethodHandler<grpc::Service, grpc::ByteBuffer, grpc::ByteBuffer>(handle, this)));
  }

 private:
  grpc::Status Handle(const std::string& name, const Method& method, const grpc::ServerContext& context,
                      const grpc::ByteBuffer& bytes, Message& request, grpc::ByteBuffer& reply) {
    const CallScope scope(absl::FromChrono(context.deadline()), [&] { return context.IsCancelled(); });
    const auto start = std::chrono::steady_clock::now();
    bool admitted = false;
    const absl::Status status = [&]() -> absl::Status {
      ASSIGN_OR_RETURN(const Tenant tenant, tenants_.Authenticate(AuthorizationOf(context)));
      RETURN_IF_ERROR(ParseRequest(bytes, request));
      return admission_.Run(tenant, static_cast<int64_t>(BytesToStore(request)), [&] {
        admitted = true;
        return method(tenant.name, request, reply);
      });
    }();
    const absl::Duration time = absl::FromChrono(std::chrono::steady_clock::now() - start);
    metrics_.RecordRpc(name, status.code(), time);
    const auto* assembly = dynamic_cast<const v1::AssembleContextRequest*>(&request);
    if (admitted && assembly != nullptr && CheckOptionalId(assembly->agent_id(), "").ok())
      metrics_.RecordAssembly(assembly->agent_id(), status.code(), time);
    // Only the server's own faults are logged with their message: the others may quote the request.
    if (admitted && IsOurFault(status.code())) {
      spdlog::error(R"("event":"rpc_failed","method":"{}","error":{})", name, Quoted(status.ToString()));
    } else {
      spdlog::debug(R"("event":"rpc","method":"{}","code":"{}","ms":{:.3f})", name,
                    absl::StatusCodeToString(status.code()), absl::ToDoubleMilliseconds(time));
    }
    return {static_cast<grpc::StatusCode>(status.code()), std::string(Prefix(status.message(), kLongestMessage))};
  }

  const Tenants& tenants_;
  Admission& admission_;
  Metrics& metrics_;
};

}  // namespace

#define CONTEXTD_RPC(Name, part, method)                                                                      \
  handlers->Add(                                                                                              \
      "/contextd.v1.ContextService/" #Name, v1::Name##Request::default_instance(),                            \
      [&engine](const std::string& tenant, const Message& request, grpc::ByteBuffer& bytes) -> absl::Status { \
        ASSIGN_OR_RETURN(v1::Name##Response reply,                                                            \
                         engine.part().method(tenant, static_cast<const v1::Name##Request&>(request)));       \
        return SerializeReply(std::move(reply), bytes);                                                       \
      })

std::unique_ptr<grpc::Service> NewHandlers(Engine& engine, const Tenants& tenants, Admission& admission,
                                           Metrics& metrics) {
  auto handlers = std::make_unique<Handlers>(tenants, admission, metrics);
  CONTEXTD_RPC(AssembleContext, turns, Assemble);
  CONTEXTD_RPC(AppendTurn, turns, Append);
  CONTEXTD_RPC(FoldSession, turns, Fold);
  CONTEXTD_RPC(PackTasks, turns, Pack);
  CONTEXTD_RPC(AuditAgent, audits, Audit);
  CONTEXTD_RPC(PutAgent, agents, Put);
  CONTEXTD_RPC(GetAgent, agents, Get);
  CONTEXTD_RPC(ListAgents, agents, List);
  CONTEXTD_RPC(DeleteAgent, agents, Delete);
  CONTEXTD_RPC(ClearAnswerCache, agents, ClearAnswers);
  CONTEXTD_RPC(GetSession, sessions, Get);
  CONTEXTD_RPC(ListSessions, sessions, List);
  CONTEXTD_RPC(ListMessages, sessions, ListMessages);
  CONTEXTD_RPC(GetOriginal, sessions, GetOriginal);
  CONTEXTD_RPC(RedactMessage, sessions, Redact);
  CONTEXTD_RPC(DeleteSession, sessions, Delete);
  CONTEXTD_RPC(PutMemory, memories, Put);
  CONTEXTD_RPC(GetMemory, memories, Get);
  CONTEXTD_RPC(UpdateMemory, memories, Update);
  CONTEXTD_RPC(ListMemories, memories, List);
  CONTEXTD_RPC(SearchMemories, memories, Search);
  CONTEXTD_RPC(DeleteMemory, memories, Delete);
  CONTEXTD_RPC(EraseUser, memories, Erase);
  CONTEXTD_RPC(PutDocument, documents, Put);
  CONTEXTD_RPC(GetDocument, documents, Get);
  CONTEXTD_RPC(ListDocuments, documents, List);
  CONTEXTD_RPC(DeleteDocument, documents, Delete);
  return handlers;
}

}  // namespace contextd
