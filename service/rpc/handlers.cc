#include "service/rpc/handlers.h"

#include <spdlog/spdlog.h>

#include "contextd/v1/service.grpc.pb.h"
#include "retrieval/base/call_scope.h"
#include "retrieval/text/unicode.h"
#include "service/engine/engine.h"
#include "service/rpc/metrics.h"

namespace contextd {
namespace {

// The tenant of a caller without credentials.
constexpr const char* kDefaultTenant = "default";
// A status travels in a header, and clients drop headers past 8 KB.
constexpr size_t kLongestMessage = 2000;

bool IsOurFault(absl::StatusCode code) {
  return code == absl::StatusCode::kInternal || code == absl::StatusCode::kDataLoss ||
         code == absl::StatusCode::kUnavailable || code == absl::StatusCode::kResourceExhausted;
}

#define CONTEXTD_RPC(Name, part, method)                                                                       \
  grpc::Status Name(grpc::ServerContext* context, const v1::Name##Request* request, v1::Name##Response* reply) \
      override {                                                                                               \
    return Handle(#Name, *context, [&]() -> absl::Status {                                                     \
      ASSIGN_OR_RETURN(*reply, engine_.part().method(kDefaultTenant, *request));                               \
      return absl::OkStatus();                                                                                 \
    });                                                                                                        \
  }

class Handlers final : public v1::ContextService::Service {
 public:
  Handlers(Engine& engine, Metrics& metrics) : engine_(engine), metrics_(metrics) {}

  CONTEXTD_RPC(AssembleContext, turns, Assemble)
  CONTEXTD_RPC(AppendTurn, turns, Append)
  CONTEXTD_RPC(FoldSession, turns, Fold)
  CONTEXTD_RPC(PackTasks, turns, Pack)
  CONTEXTD_RPC(AuditAgent, audits, Audit)
  CONTEXTD_RPC(PutAgent, agents, Put)
  CONTEXTD_RPC(GetAgent, agents, Get)
  CONTEXTD_RPC(ListAgents, agents, List)
  CONTEXTD_RPC(DeleteAgent, agents, Delete)
  CONTEXTD_RPC(ClearAnswerCache, agents, ClearAnswers)
  CONTEXTD_RPC(GetSession, sessions, Get)
  CONTEXTD_RPC(ListSessions, sessions, List)
  CONTEXTD_RPC(ListMessages, sessions, ListMessages)
  CONTEXTD_RPC(GetOriginal, sessions, GetOriginal)
  CONTEXTD_RPC(RedactMessage, sessions, Redact)
  CONTEXTD_RPC(DeleteSession, sessions, Delete)
  CONTEXTD_RPC(PutMemory, memories, Put)
  CONTEXTD_RPC(GetMemory, memories, Get)
  CONTEXTD_RPC(UpdateMemory, memories, Update)
  CONTEXTD_RPC(ListMemories, memories, List)
  CONTEXTD_RPC(SearchMemories, memories, Search)
  CONTEXTD_RPC(DeleteMemory, memories, Delete)
  CONTEXTD_RPC(EraseUser, memories, Erase)
  CONTEXTD_RPC(PutDocument, documents, Put)
  CONTEXTD_RPC(GetDocument, documents, Get)
  CONTEXTD_RPC(ListDocuments, documents, List)
  CONTEXTD_RPC(DeleteDocument, documents, Delete)

 private:
  grpc::Status Handle(const std::string& method, const grpc::ServerContext& context,
                      absl::FunctionRef<absl::Status()> work) {
    const CallScope scope(absl::FromChrono(context.deadline()), [&] { return context.IsCancelled(); });
    const auto start = std::chrono::steady_clock::now();
    const absl::Status status = work();
    const absl::Duration time = absl::FromChrono(std::chrono::steady_clock::now() - start);
    metrics_.RecordRpc(method, status.code(), time);
    // Only the server's own faults are logged with their message: the others may quote the request.
    if (IsOurFault(status.code())) {
      spdlog::error(R"("event":"rpc_failed","method":"{}","error":{})", method, Quoted(status.ToString()));
    } else {
      spdlog::debug(R"("event":"rpc","method":"{}","code":"{}","ms":{:.3f})", method,
                    absl::StatusCodeToString(status.code()), absl::ToDoubleMilliseconds(time));
    }
    return {static_cast<grpc::StatusCode>(status.code()), std::string(Prefix(status.message(), kLongestMessage))};
  }

  Engine& engine_;
  Metrics& metrics_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewHandlers(Engine& engine, Metrics& metrics) {
  return std::make_unique<Handlers>(engine, metrics);
}

}  // namespace contextd
