#include "service/rpc/handlers.h"

#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/method_handler.h>

#include <deque>

#include "base/unicode.h"
#include "service/frontdoor/front_door.h"
#include "service/rpc/wire.h"

namespace contextd {
namespace {

// A status travels in a header, and clients drop headers past 8 KB.
constexpr size_t kLongestMessage = 2000;

absl::string_view AuthorizationOf(const grpc::ServerContext& context) {
  const auto header = context.client_metadata().find("authorization");
  return header == context.client_metadata().end() ? ""
                                                   : absl::string_view(header->second.data(), header->second.size());
}

grpc::Status Handle(FrontDoor& door, const Method& method, const grpc::ServerContext& context,
                    const grpc::ByteBuffer& request_bytes, grpc::ByteBuffer& reply_bytes) {
  const auto read = [&](Method::Message& request) { return ParseRequest(request_bytes, request); };
  const auto write = [&](Method::Message& reply) { return SerializeReply(reply, reply_bytes); };
  const absl::Status status = door.Serve(method, {.authorization = AuthorizationOf(context),
                                                  .deadline = absl::FromChrono(context.deadline()),
                                                  .cancelled = [&] { return context.IsCancelled(); },
                                                  .bytes = request_bytes.Length(),
                                                  .read = read,
                                                  .write = write});
  return {static_cast<grpc::StatusCode>(status.code()), std::string(Prefix(status.message(), kLongestMessage))};
}

// Its methods take bytes, where a generated service's would parse a request before anyone had checked its key or size.
class Handlers final : public grpc::Service {
 public:
  explicit Handlers(FrontDoor& door) {
    for (const Method& method : Methods()) {
      const auto handle = [&door, &method](grpc::Service*, grpc::ServerContext* context,
                                           const grpc::ByteBuffer* request, grpc::ByteBuffer* reply) {
        return Handle(door, method, *context, *request, *reply);
      };
      AddMethod(new grpc::internal::RpcServiceMethod(
          paths_.emplace_back("/contextd.v1.ContextService/" + method.name).c_str(),
          grpc::internal::RpcMethod::NORMAL_RPC,
          new grpc::internal::RpcMethodHandler<grpc::Service, grpc::ByteBuffer, grpc::ByteBuffer>(handle, this)));
    }
  }

 private:
  // gRPC keeps pointers to these.
  std::deque<std::string> paths_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewHandlers(FrontDoor& door) { return std::make_unique<Handlers>(door); }

}  // namespace contextd
