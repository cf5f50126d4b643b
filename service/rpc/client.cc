#include "service/rpc/client.h"

#include <google/protobuf/message.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/impl/client_unary_call.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/impl/rpc_method.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace contextd {
namespace {

constexpr std::chrono::minutes kDeadline{5};

}  // namespace

struct Client::Channel {
  std::string address;
  std::shared_ptr<grpc::Channel> channel;
};

Client::Client(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  channel_ = std::make_unique<Channel>(
      Channel{address, grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments)});
}

Client::~Client() = default;

absl::Status Client::Call(const google::protobuf::Message& request, google::protobuf::Message& reply) const {
  const std::string method =
      absl::StrCat("/contextd.v1.ContextService/", absl::StripSuffix(request.GetDescriptor()->name(), "Request"));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kDeadline);
  const grpc::Status status = grpc::internal::BlockingUnaryCall(
      channel_->channel.get(), {method.c_str(), grpc::internal::RpcMethod::NORMAL_RPC}, &context, request, &reply);
  if (status.error_code() == grpc::UNAVAILABLE && channel_->channel->GetState(false) != GRPC_CHANNEL_READY) {
    return absl::UnavailableError(
        absl::StrCat("no server answers at ", channel_->address, "; start one with `contextd serve`, or set --server"));
  }
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace contextd
